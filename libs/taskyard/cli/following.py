"""Following an issue until it needs a person, and saying how it stands then."""

from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from itertools import cycle, takewhile

from rich.live import Live
from rich.text import Text

from taskyard.cli import graph, terminal, views
from taskyard.cli.diffs import caveats
from taskyard.cli.transcript import Piece, Transcript, outcome
from taskyard.cli.tries import show_tries
from taskyard.client import Client, paged
from taskyard.client.client import FINISHED
from taskyard.core import branches, issues, tasks
from taskyard.core.remedies import Remedy
from taskyard.v1 import issue_pb2, step_pb2, task_pb2
from taskyard.v1.event_pb2 import EventFilter
from taskyard.v1.inbox_pb2 import INBOX_KIND_QUESTION, ListInboxItemsRequest
from taskyard.v1.issue_pb2 import GetIssueRequest, Issue
from taskyard.v1.step_pb2 import ListStepsRequest, Step
from taskyard.v1.task_pb2 import ListTasksRequest, Task

_UNSUCCESSFUL = (issue_pb2.ISSUE_STATUS_TODO, issue_pb2.ISSUE_STATUS_ERROR, issue_pb2.ISSUE_STATUS_ARCHIVED)
_LABEL_COLOURS = ("blue", "magenta", "green", "yellow", "cyan")
_LOGS_AT_ONCE = 64
_LOG_GRACE_SECONDS = 2


def steps_of(client: Client, issue: str) -> list[Step]:
    """All the steps of an issue, in their workflow's order."""
    return list(paged(client.steps.ListSteps, ListStepsRequest(issue=issue, page_size=1000)))


class _Follower:
    """Prints the log of each of an issue's tasks, side by side, and each step's progress."""

    def __init__(self, client: Client, issue: Issue, pool: ThreadPoolExecutor) -> None:
        self._client, self._issue, self._pool = client, issue, pool
        self.logs: dict[str, Future[None]] = {}
        self._statuses: dict[str, int] = {}
        self._labels: dict[str, Piece] = {}
        self._colours = cycle(_LABEL_COLOURS)
        self._width = 0

    def read(self) -> tuple[Issue, list[Step], list[Task]]:
        """Read the issue, its steps and its new tasks, in an order that misses no task of a settled one."""
        issue = self._client.issues.GetIssue(GetIssueRequest(issue=self._issue.id)).issue
        steps = steps_of(self._client, issue.id) if issue.workflow else []
        found = paged(self._client.tasks.ListTasks, ListTasksRequest(issue=issue.id, page_size=10))
        return issue, steps, list(takewhile(lambda task: task.id not in self.logs, found))[::-1]

    def show(self, steps: list[Step], new_tasks: list[Task]) -> None:
        """Announce the steps that have moved, and begin to print the logs of new tasks."""
        self._width = max((len(step.node) for step in steps), default=0)
        for task in new_tasks:
            if task.status in FINISHED:
                wait([self._start(task)], _LOG_GRACE_SECONDS)
        for step in steps:
            if self._statuses.get(step.node, step_pb2.STEP_STATUS_PENDING) != step.status:
                self._statuses[step.node] = step.status
                self._announce(step)
        for task in new_tasks:
            if task.id not in self.logs:
                self._start(task)

    def _announce(self, step: Step) -> None:
        if (
            step.status not in (step_pb2.STEP_STATUS_RUNNING, step_pb2.STEP_STATUS_RETRYING)
            and step.task_id in self.logs
        ):
            # The task's last lines should be printed before its step's new status.
            wait([self.logs[step.task_id]], _LOG_GRACE_SECONDS)
        note = graph.step_note(step, with_standing=False)
        terminal.say(self._label(step.node), views.cell(step, "status"), (note and f" ({note})", "dim"))

    def _is_held(self) -> bool:
        """A held issue has settled, though its tasks stay in the queue until it is handed back."""
        return self._client.issues.GetIssue(GetIssueRequest(issue=self._issue.id)).issue.HasField("takeover")

    def _label(self, name: str) -> Piece:
        if name not in self._labels:
            self._labels[name] = f"{name:<{self._width}} │ ", next(self._colours)
        return self._labels[name]

    def _start(self, task: Task) -> Future[None]:
        merge = task.source == task_pb2.TASK_SOURCE_MERGE
        name = task.node or ("merge" if merge else task.agent)
        label = None if task.agent == self._issue.assignee else self._label(name)

        def follow() -> None:
            last = Transcript(self._client, task, label=label).follow(leave=self._is_held)
            if last.status in tasks.STOPPED and not task.node:
                outcome(last)

        self.logs[task.id] = self._pool.submit(follow)
        return self.logs[task.id]


def follow_issue(client: Client, issue: Issue, timeout: float | None) -> Issue:
    """Print an issue's logs and steps as they come, and return the issue once it has settled."""
    screen = terminal.console()
    with ExitStack() as stack:
        follower = _Follower(client, issue, stack.enter_context(ThreadPoolExecutor(_LOGS_AT_ONCE)))
        live = Live(console=screen, transient=True, auto_refresh=False)
        if issue.workflow and screen.is_terminal:
            stack.enter_context(live)
        try:
            for issue, steps, new_tasks in client.watch(follower.read, EventFilter(issue=issue.id), timeout):  # noqa: B020
                follower.show(steps, new_tasks)
                if live.is_started and len(steps) * 4 <= screen.height:
                    with terminal.drawing:
                        live.update(terminal.text("\n", graph.draw_steps(steps)), refresh=True)
                if issue.settled:
                    break
            for log in follower.logs.values():
                log.result()
        except BaseException:
            client.close()  # Closing the client ends the threads that follow logs.
            raise
    return issue


def follow_hint(issue: Issue) -> dict[str, str]:
    """The suggestion to follow an issue that is under way."""
    return {"Follow it": f"taskyard issue wait {issue.number} --follow"}


def standing(issue: Issue) -> Text:
    """The words that follow an issue's name to give its status, such as "is in error"."""
    return terminal.text(
        "is in " if issue.status == issue_pb2.ISSUE_STATUS_ERROR else "is ", views.cell(issue, "status")
    )


def _next_steps(client: Client, issue: Issue) -> dict[str, str]:
    hints: dict[str, str] = {}
    shown = branches.latest(issue)
    if shown and any(repository.total_changes.files_changed for repository in shown.work.repositories):
        hints["See the unfinished changes" if shown.unfinished else "See the changes"] = (
            f"taskyard issue diff {issue.number}"
        )
        hints["Try them"] = f"taskyard issue checkout {issue.number}"
    unread = paged(client.inbox.ListInboxItems, ListInboxItemsRequest(unread_only=True, page_size=1000))
    items = [item for item in unread if item.issue_id == issue.id]
    asking = any(item.kind == INBOX_KIND_QUESTION for item in items)
    remedies = []
    if issue.HasField("takeover"):
        remedies = [Remedy.HAND_BACK]
    elif issue.status == issue_pb2.ISSUE_STATUS_REVIEW_PENDING and not asking:
        remedies = [Remedy.APPROVE_ISSUE, Remedy.REQUEST_CHANGES]
    elif issue.status in (issue_pb2.ISSUE_STATUS_TODO, issue_pb2.ISSUE_STATUS_ERROR):
        remedies = [issues.way_on(issue)]
    elif issue.status == issue_pb2.ISSUE_STATUS_COMPLETED and branches.unmerged(issue):
        remedies = [] if branches.open_pull_request(issue) else [Remedy.MERGE_ISSUE]
    hints |= {remedy.label: remedy.command(issue=issue.number) for remedy in remedies}
    for branch in (each for each in issue.branches if each.state == branches.SEPARATE):
        task = views.short(branch.work.task_id)
        hints[f"Take in the branch {task} by {branch.agent}"] = Remedy.TAKE_BRANCH.command(
            issue=issue.number, task=task
        )
    return hints | {item.title: item.command for item in items if item.command not in hints.values()}


def conclude(client: Client, issue: Issue) -> int:
    """Say how a settled issue stands and what to do next, and return the exit code."""
    if not views.printed_json(issue):
        if issue.workflow and (steps := steps_of(client, issue.id)):
            terminal.say(graph.draw_steps(steps), "\n")
        spent = views.spending(issue.usage)
        ending = f": {issue.error_message}" if issue.error_message else "."
        terminal.say(f"Issue {issue.number} ", standing(issue), spent and f" ({spent})", ending)
        if issues.awaits_pick(issue):
            show_tries(client, issue)
            return int(issue.status in _UNSUCCESSFUL)
        if issue.standing.message and not issue.error_message:
            terminal.say(views.standing(issue.standing))
        if (shown := branches.latest(issue)) and (work := views.cell(shown, "work")):
            terminal.say(work, *(f"\n{note}" for note in caveats(shown)))
        for purpose, command in _next_steps(client, issue).items():
            terminal.suggest(purpose, command)
    return int(issue.status in _UNSUCCESSFUL)
