"""What 100 and 1,000 small follow-ups on one issue store, in the database and in the user's `.git`.

Each adds a file of random text: 40 kB for 100, and 4 kB for 1,000. Then 50 more on the same line change
nothing, which gives the fixed cost of a follow-up: its task, comments, events and log, and the lists of the
first 200 changed files. `times_work` is what the line stores beyond that, over its work. The agent is a line
of shell.
"""

import shutil
import sqlite3
import time
from contextlib import closing

import psycopg

from taskyard.v1.comment_pb2 import CreateCommentRequest

IDLE_FOLLOW_UPS = 50
ADDS_A_FILE = """
    n=$(ls | wc -l)
    test $n -gt {count} || head -c {size} /dev/urandom | {base64} | head -c {size} > file-$n
    echo Added one more file.
"""


def measure(bench):
    figures = {}
    for count, size in ((bench.scaled(100), 40_000), (bench.scaled(1000), 4000)):
        began = time.monotonic()
        before, worked, idled = _line(bench, count, size)
        for place in before:
            stored, fixed = worked[place] - before[place], (idled[place] - worked[place]) / IDLE_FOLLOW_UPS
            figures[f"{count}_{place}_mb"] = stored / 1e6
            figures[f"{count}_{place}_fixed_kb"] = fixed / 1000
            figures[f"{count}_{place}_times_work"] = (stored - count * fixed) / (count * size)
        figures[f"{count}_s"] = time.monotonic() - began
    return figures


def _line(bench, count, size):
    """Run one issue, and return each place's size at the start, after its work, and after idle follow-ups."""
    cluster = bench.cluster()
    workspace = cluster.workspace()
    project = workspace.repository(files={"README": "A project."})
    script = ADDS_A_FILE.format(count=count, size=size, base64=shutil.which("base64"))
    workspace.create_agent("coder", provider="command", command=["sh", "-c", script])
    workspace.runtime()
    sizes = [_sizes(cluster.database_url, project)]
    issue = workspace.create_issue(assignee="coder", repositories=[{"url": str(project)}])
    for follow_ups in (count - 1, IDLE_FOLLOW_UPS):
        for _ in range(follow_ups):
            workspace.settled(issue.id)
            workspace.client.comments.CreateComment(CreateCommentRequest(issue=issue.id, body="One more."))
        changed = workspace.settled(issue.id).work.repositories[0].total_changes.files_changed
        assert changed == count, f"{changed} files arrived"
        sizes.append(_sizes(cluster.database_url, project))
    workspace.close()
    return sizes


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
