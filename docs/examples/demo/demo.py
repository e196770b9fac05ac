"""Watch a task survive the loss of its machine. Run it with `make demo`; it needs no AI account.

Everything shown is read back from the real services, and the demo fails if it is not as told.
"""

import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from rich.console import Console
from rich.padding import Padding
from rich.syntax import Syntax
from rich.table import Table
from rich.text import Text
from stage import TIMINGS, Mishap, Stage

from taskyard.client import Client, paged
from taskyard.core.enums import word
from taskyard.core.errors import TaskyardError
from taskyard.v1 import agent_pb2, issue_pb2, log_pb2, task_pb2, work_pb2

LIMIT_SECONDS = 180  # for a very busy machine; it takes about twenty
STYLES = {log_pb2.LOG_KIND_TEXT: "", log_pb2.LOG_KIND_NOTICE: "yellow", log_pb2.LOG_KIND_RESULT: "bold"}

console = Console(highlight=False, markup=False)


def scene(title: str) -> None:
    console.print(f"\n{title}", style="bold cyan")


def confirm(holds: object, claim: str) -> None:
    if not holds:
        raise Mishap(f"This should be so, and is not: {claim}")
    console.print(Text.assemble(("  ✓ ", "green"), claim))


class Viewer:
    """Follows one task, and prints its log as that grows."""

    def __init__(self, client: Client, task_id: str) -> None:
        self._client = client
        self._task_id = task_id
        self._shown = 0
        self.said = ""

    def until(self, reached: Callable[[task_pb2.Task], object]) -> task_pb2.Task:
        while True:
            task = self._client.tasks.GetTask(task_pb2.GetTaskRequest(task=self._task_id)).task
            self._show_log(task)
            if reached(task):
                return task
            if task.HasField("end_time"):
                raise Mishap(f"The task ended too soon. {task.failure_message}")
            time.sleep(0.1)

    def has_saved(self, path: str) -> bool:
        request = work_pb2.ListCheckpointsRequest(task=self._task_id)
        checkpoints = paged(self._client.work.ListCheckpoints, request)
        return any(f.path == path for c in checkpoints for f in c.work.repositories[0].task_changes.files)

    def _show_log(self, task: task_pb2.Task) -> None:
        entries = list(paged(self._client.logs.ListTaskLog, log_pb2.ListTaskLogRequest(task=task.id)))
        for entry in entries[self._shown :]:
            if entry.attempt > len(task.attempts):
                return  # the log is ahead of the task that was read
            self._shown += 1
            if entry.kind in STYLES:
                self.said += entry.text
                machine = task.attempts[entry.attempt - 1].runtime_name
                console.print(Text.assemble((f"  {machine:>6} │ ", "dim"), (entry.text, STYLES[entry.kind])))


def assign_issue(client: Client, project: Path) -> tuple[issue_pb2.Issue, task_pb2.Task]:
    command = [sys.executable, str(Path(__file__).resolve().with_name("agent.py"))]
    agent = agent_pb2.Agent(name="fixer", provider="command", command=command)
    client.agents.CreateAgent(agent_pb2.CreateAgentRequest(agent=agent))
    issue = issue_pb2.Issue(title="Fix the discount", assignee="fixer", repositories=[{"url": str(project)}])
    issue = client.issues.CreateIssue(issue_pb2.CreateIssueRequest(issue=issue)).issue
    return issue, client.tasks.ListTasks(task_pb2.ListTasksRequest(issue=issue.id)).tasks[0]


def show_attempts(task: task_pb2.Task) -> None:
    table = Table("attempt", "runtime", "status", "reason", "session", box=None, header_style="dim")
    for attempt in task.attempts:
        status = word(task_pb2.AttemptStatus.DESCRIPTOR, attempt.status)
        reason = word(task_pb2.FailureReason.DESCRIPTOR, attempt.failure_reason)
        table.add_row(str(attempt.number), attempt.runtime_name, status, reason, attempt.session_id)
    console.print(Padding(table, (0, 0, 1, 1), expand=False))


def play(stage: Stage) -> None:
    scene("1. Start Taskyard, with one runtime")
    stage.link_programs()
    stage.make_project()
    stage.start_services()
    confirm(stage.server, f"The task-store and the scheduler are up, at {stage.server}.")
    laptop = stage.start_runtime("laptop")
    confirm(laptop.poll() is None, "The runtime `laptop` is connected.")
    client = stage.enter_context(Client(stage.server, stage.token))

    scene("2. Assign an issue in a repository whose test fails")
    issue, task = assign_issue(client, stage.project)
    viewer = Viewer(client, task.id)
    task = viewer.until(lambda _: "long think" in viewer.said and viewer.has_saved("test_prices.py"))
    confirm(task.session_id, f"The store has a checkpoint, and the session's ID: {task.session_id}.")

    scene("3. Lose the laptop for good: SIGKILL, and its disk is wiped")
    laptop.kill()
    laptop.wait()
    shutil.rmtree(stage.folder / "laptop", ignore_errors=True)  # its last git may still be writing
    console.print(f"  Waiting for {TIMINGS['offline_after']} of silence…", style="dim")
    task = viewer.until(lambda task: task.status == task_pb2.TASK_STATUS_QUEUED)
    lost = task.attempts[0].failure_reason == task_pb2.FAILURE_REASON_RUNTIME_OFFLINE
    confirm(lost, "Attempt 1 failed with runtime_offline, and the task is queued again.")

    scene("4. Start a second runtime, which has never seen this work")
    stage.start_runtime("server")
    task = viewer.until(lambda task: task.status == task_pb2.TASK_STATUS_COMPLETED)

    scene("5. The result")
    show_attempts(task)
    patch = client.diff(issue=issue.id)[1].decode()
    console.print(Padding(Syntax(patch, "diff", theme="ansi_dark"), (0, 2), expand=False))
    first, second = task.attempts
    confirm(second.resumed and second.session_id == first.session_id, "Attempt 2 resumed the same session.")
    whole = all(text in patch for text in ("(100 - percent)", "test_no_discount", "CHANGELOG.md"))
    confirm(whole, "The diff has the work of both machines, uncommitted test included.")
    branch = task.work.repositories[0].branch
    confirm(stage.git("rev-parse", branch) == task.work.commit, f"The repository has the branch {branch}.")
    confirm(stage.git("status", "--porcelain", "--branch") == "## main", "Its own checkout is untouched.")
    status = client.wait_for_issue(issue.id).status
    confirm(status == issue_pb2.ISSUE_STATUS_REVIEW_PENDING, f"Issue {issue.number} waits for review.")
    console.print("\nFor your own tools and repositories: make run")


def give_up(number: int, _frame: object) -> None:
    raise Mishap(
        f"The demo did not end within {LIMIT_SECONDS} s." if number == signal.SIGALRM else "Stopped."
    )


def main() -> int:
    for number in (signal.SIGALRM, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, give_up)
    signal.alarm(LIMIT_SECONDS)
    with tempfile.TemporaryDirectory(prefix="taskyard-demo-") as folder, Stage(Path(folder)) as stage:
        try:
            play(stage)
        except (Mishap, TaskyardError) as error:
            print(f"{stage.logs()}\n{error}", file=sys.stderr)
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
