"""What the sandbox adds to a start: from submitting a task until its program runs.

It times a first task in a repository, and a follow-up, before which the runtime's own git is confined too.
"""

import shutil
import time

from taskyard.v1.comment_pb2 import CreateCommentRequest
from tests.benchmarks.bench import percentile

AGENTS = ("plain", "sandboxed")


def _milliseconds_to_start(workspace, issue_id, began):
    workspace.settled(issue_id)
    task = workspace.finished(workspace.tasks(issue=issue_id)[-1].id)
    return (float(task.output) - began) * 1000


def measure(bench):
    workspace = bench.cluster().workspace()
    (workspace.programs / "bwrap").symlink_to(shutil.which("bwrap"))
    workspace.runtime()
    repositories = [{"url": str(workspace.repository())}]
    for name in AGENTS:
        sandbox = {"enabled": name == "sandboxed"}
        workspace.create_agent(name, provider="command", command=["date", "+%s.%N"], sandbox=sandbox)

    times = {(kind, name): [] for kind in ("first", "follow_up") for name in AGENTS}
    for name in AGENTS * bench.scaled(30):  # in turn, so that a drift in the machine's speed touches both
        began = time.time()
        issue = workspace.create_issue(assignee=name, repositories=repositories)
        times["first", name].append(_milliseconds_to_start(workspace, issue.id, began))
        began = time.time()
        workspace.client.comments.CreateComment(CreateCommentRequest(issue=issue.id, body="Again."))
        times["follow_up", name].append(_milliseconds_to_start(workspace, issue.id, began))

    figures = {f"{kind}_{name}_p50_ms": percentile(values, 50) for (kind, name), values in times.items()}
    return figures | {
        f"{kind}_added_ms": figures[f"{kind}_sandboxed_p50_ms"] - figures[f"{kind}_plain_p50_ms"]
        for kind in ("first", "follow_up")
    }
