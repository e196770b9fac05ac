"""What 100 and 1,000 small follow-ups on one issue store, in the database and in the user's `.git`.

Each adds a file of random text: 40 kB for 100, and 4 kB for 1,000. A line of 100 that change nothing gives
the fixed cost of a follow-up: its task, comments, events and log. `times_work` is what a line stores beyond
that, over its work. The agent is a line of shell.
"""

import shutil
import sqlite3
import time
from contextlib import closing

import psycopg

from taskyard.v1.comment_pb2 import CreateCommentRequest

ADDS_A_FILE = """
    n=$(ls | wc -l)
    test {size} = 0 || head -c {size} /dev/urandom | {base64} | head -c {size} > file-$n
    echo Added one more file.
"""


def measure(bench):
    count = bench.scaled(100)
    fixed = {place: size / count for place, size in _line(bench, count, 0).items()}
    figures = {f"fixed_{place}_kb": size / 1000 for place, size in fixed.items()}
    for count, size in ((bench.scaled(100), 40_000), (bench.scaled(1000), 4000)):
        began = time.monotonic()
        for place, stored in _line(bench, count, size).items():
            figures[f"{count}_{place}_mb"] = stored / 1e6
            figures[f"{count}_{place}_times_work"] = (stored - count * fixed[place]) / (count * size)
        figures[f"{count}_s"] = time.monotonic() - began
    return figures


def _line(bench, count, size):
    """Run one issue with this many tasks, and return by how many bytes each place grew."""
    cluster = bench.cluster()
    workspace = cluster.workspace()
    project = workspace.repository()
    script = ADDS_A_FILE.format(size=size, base64=shutil.which("base64"))
    workspace.create_agent("coder", provider="command", command=["sh", "-c", script])
    workspace.runtime()
    before = _sizes(cluster.database_url, project)
    issue = workspace.create_issue(assignee="coder", repositories=[{"url": str(project)}])
    for _ in range(count - 1):
        workspace.settled(issue.id)
        workspace.client.comments.CreateComment(
            CreateCommentRequest(issue=issue.id, body="One more, please.")
        )
    changed = workspace.settled(issue.id).work.repositories[0].total_changes.files_changed
    assert changed == (count if size else 0), f"only {changed} files arrived"
    after = _sizes(cluster.database_url, project)
    workspace.close()
    return {place: after[place] - before[place] for place in after}


def _sizes(url, project):
    if url.startswith("postgres"):
        with psycopg.connect(url) as connection:
            [database] = connection.execute("SELECT pg_database_size(current_database())").fetchone()
    else:
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
            pages = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            [database] = connection.execute(pages).fetchone()
    git = sum(path.stat().st_size for path in (project.path / ".git").rglob("*") if path.is_file())
    return {"database": database, "git": git}
