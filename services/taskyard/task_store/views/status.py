"""A whole workspace at a glance. Each section reads only its first entries, and counts the rest."""

from collections.abc import Iterator

from sqlalchemy import ColumnElement, exists, func, or_, select, true, union

from taskyard.core import holds, issues, standings, steps, tasks
from taskyard.core.placement import NO_RUNTIME, Route, Wait
from taskyard.core.remedies import Remedy
from taskyard.core.text import headline
from taskyard.task_store.access.tables import AGENTS, WORKSPACES
from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.calls.handlers import rpc
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.events import notifiers
from taskyard.task_store.issues import owners
from taskyard.task_store.issues.tables import ISSUES
from taskyard.task_store.queue.dispatch import lookout
from taskyard.task_store.queue.runtimes.api import shown
from taskyard.task_store.queue.tables import CLAIMS, RUNTIMES, TASKS
from taskyard.task_store.queue.tasks import spending
from taskyard.task_store.threads import addressing, inbox
from taskyard.task_store.threads.tables import COMMENTS, INBOX
from taskyard.task_store.views.standings import Explainer
from taskyard.task_store.workflows.tables import STEPS, step_id
from taskyard.v1 import status_pb2 as pb
from taskyard.v1 import task_pb2
from taskyard.v1.common_pb2 import Action, Standing
from taskyard.v1.issue_pb2 import Issue
from taskyard.v1.runtime_pb2 import Runtime
from taskyard.v1.task_pb2 import Task
from taskyard.v1.usage_pb2 import UsageRow

_DEFAULT_ENTRIES = 10
_MOST_ENTRIES = 200
_HAS_OPEN_TASK = (
    exists().where(TASKS.c.issue_id == ISSUES.c.id, TASKS.c.status.in_(tasks.OPEN)).correlate(ISSUES.table)
)


class ProblemFinder:
    """An extension for a higher layer that knows of things that keep work from going on."""

    def problems(self, tx: Tx, workspace_id: str) -> Iterator[Standing]:
        """Each of them, with its remedy."""
        raise NotImplementedError


@rpc
def get_status(tx: Tx, caller: Caller, request: pb.GetStatusRequest) -> pb.GetStatusResponse:
    """Say what needs a person, what runs and what waits, how the runtimes are, and what today has cost."""
    workspace_id = caller.workspace_id
    limit = min(request.limit, _MOST_ENTRIES) if request.limit > 0 else _DEFAULT_ENTRIES
    reader = _Reader(tx, caller, limit)
    running, waiting = reader.unfinished_tasks()
    runtime_ids = [machine.runtime.id for machine in reader.explainer.waits.fleet.machines]
    runtime_ids += [claim.runtime_id for claim in tx[CLAIMS].of_workspace(workspace_id)]
    runtimes = tx[RUNTIMES].load(dict.fromkeys(runtime_ids))
    today = spending.spent_today(tx, workspace_id)
    return pb.GetStatusResponse(
        workspace=tx[WORKSPACES][workspace_id],
        needs_you=reader.needs_you(),
        ready_to_merge=reader.ready_to_merge(),
        failed=reader.failed(),
        running=running,
        waiting=waiting,
        runtimes=shown(tx, sorted(runtimes, key=lambda runtime: runtime.name)),
        today=UsageRow(day=today.day, usage=today.usage, tasks=today.tasks),
        problems={each.message: each for each in reader.problems()}.values(),
    )


class _Reader:
    def __init__(self, tx: Tx, caller: Caller, limit: int) -> None:
        self._tx = tx
        self._caller = caller
        self._person = caller.person
        self._workspace_id = caller.workspace_id
        self._limit = limit
        self.explainer = Explainer(tx, caller.workspace_id)

    def needs_you(self) -> pb.StatusSection:
        # These come from the records and not from the inbox, where reading an item would hide them.
        c, step = ISSUES.c, STEPS.c
        is_reviewed_by_agent = exists().where(
            TASKS.c.issue_id == step.issue_id, TASKS.c.step_id == step.id, TASKS.c.status.in_(tasks.OPEN)
        )
        at_gate = exists().where(
            step.issue_id == c.id, step.status == steps.WAITING_REVIEW, ~is_reviewed_by_agent
        )
        ours = select(c.id).where(c.workspace_id == self._workspace_id)
        waiting = union(
            ours.where(c.status == issues.REVIEW_PENDING, ~_HAS_OPEN_TASK),
            ours.where(c.status == issues.IN_PROGRESS, at_gate),
            select(COMMENTS.c.open_in).where(COMMENTS.c.open_in.is_not(None)),
        )
        section = self._issues(c.id.in_(waiting), c.status != issues.ARCHIVED, self._is_their_turn())
        is_shown = or_(INBOX.c.kind != inbox.QUESTION, INBOX.c.issue_id.is_(None))
        self._add_items(section, INBOX.c.kind.not_in([inbox.REVIEW, inbox.FAILURE]), is_shown)
        return section

    def _is_their_turn(self) -> ColumnElement[bool]:
        """An issue waits for those whom its unread items address or, once these are read, for its owner."""
        if not self._person:
            return true()
        unread = exists().where(
            INBOX.c.issue_id == ISSUES.c.id, INBOX.c.unread_in.is_not(None), INBOX.c.kind != inbox.MENTION
        )
        is_theirs = func.coalesce(ISSUES.c.owner, "").in_(["", self._person.lower()])
        return unread.where(addressing.is_for(self._person)) | (~unread & is_theirs)

    def ready_to_merge(self) -> pb.StatusSection:
        return self._issues(ISSUES.c.unmerged_in == self._workspace_id, ISSUES.c.status == issues.COMPLETED)

    def failed(self) -> pb.StatusSection:
        c = ISSUES.c
        has_stopped = c.status.in_([issues.TODO, issues.ERROR]) & ~_HAS_OPEN_TASK
        section = self._issues(has_stopped)
        is_shown = exists().where(c.id == INBOX.c.issue_id, has_stopped)
        self._add_items(section, INBOX.c.kind == inbox.FAILURE, ~is_shown)
        return section

    def unfinished_tasks(self) -> tuple[pb.StatusSection, pb.StatusSection]:
        c, found = TASKS.c, self._tx[TASKS]
        ours = c.workspace_id == self._workspace_id
        running: list[Task] = []
        stalled: list[Task] = []
        for task in found.where(ours, c.status.in_([tasks.DISPATCHED, tasks.RUNNING]), order=[c.created]):
            (stalled if self.explainer.waits.wait(task) else running).append(task)
        queued = found.where(ours, c.status == tasks.QUEUED, order=[c.rank, c.created], limit=self._limit)
        waiting = len(stalled) + found.count(ours, c.status == tasks.QUEUED)
        return self._tasks(running, len(running)), self._tasks(stalled + queued, waiting)

    def problems(self) -> Iterator[Standing]:
        tx, waits = self._tx, self.explainer.waits
        if tx[WORKSPACES][self._workspace_id].paused:
            yield _problem(waits.fleet.workspace_paused())
        for finder in tx.extensions(ProblemFinder):
            yield from finder.problems(tx, self._workspace_id)
        if not waits.fleet.machines:
            yield _problem(NO_RUNTIME)
        for machine in waits.fleet.machines:
            yield from _problems_of(machine.runtime)
        if not (agents := tx[AGENTS].by("created", workspace_id=self._workspace_id)):
            yield _needs_person("There is no agent.", Remedy.CREATE_AGENT.action())
        yield from notifiers.problems(tx, self._workspace_id)
        named = {NO_RUNTIME.message}
        for agent in agents:
            # A task without repositories asks the least of a runtime, so what stops it stops them all.
            wait = waits.fleet.obstacle(Route(self._workspace_id, agent.name, (), False, True))
            if not wait or wait is NO_RUNTIME or wait.reason == task_pb2.WAIT_REASON_HELD:
                continue
            named.add(wait.message)
            is_about_agent = wait.reason == task_pb2.WAIT_REASON_NO_RUNTIME and not wait.told
            problem = _problem(wait)
            yield (
                standings.prefixed(f"The agent {agent.name} cannot run.", problem)
                if is_about_agent
                else problem
            )
        sample = self.explainer.prepared(lookout.sample_tasks(tx, self._workspace_id))
        for _, wait in lookout.blockers(waits, sample).values():
            if wait.message not in named:
                yield _problem(wait)

    def _issues(self, *conditions: ColumnElement[bool]) -> pb.StatusSection:
        wanted = (ISSUES.c.workspace_id == self._workspace_id, *conditions)
        found = self._tx[ISSUES].where(*wanted, order=[ISSUES.c.created], limit=self._limit)
        section = pb.StatusSection(total=self._tx[ISSUES].count(*wanted))
        for issue, standing in zip(found, self.explainer.issues(found), strict=True):
            entry = section.entries.add(title=issue.title, standing=standing, usage=issue.usage)
            entry.issue_id, entry.issue_number, entry.commit = issue.id, issue.number, issue.work.commit
            self._describe_verdict(entry, issue)
            pulls = (pull.url for pull in issue.pull_requests if pull.url in entry.standing.message)
            entry.pull_request_url = next(pulls, "")
        return section

    def _describe_verdict(self, entry: pb.StatusEntry, issue: Issue) -> None:
        """If the entry advises an approval, name its commit, or say why the caller cannot give it."""
        action = entry.standing.action
        if Remedy.of(action) is Remedy.APPROVE_STEP:
            step = self._tx[STEPS][step_id(issue.id, action.arguments["node"])]
            entry.commit, gate = step.commit, (step.review.people, step.review.exclude_author)
        elif Remedy.of(action) is Remedy.APPROVE_ISSUE:
            gate = (issue.plan.approvers, issue.plan.exclude_author)
        else:
            return
        if why := owners.why_not_approve(self._tx, self._caller, issue, *gate):
            entry.standing.message += f" {why}"
            entry.standing.ClearField("action")

    def _add_items(self, section: pb.StatusSection, *conditions: ColumnElement[bool]) -> None:
        wanted = (
            addressing.is_unread(self._workspace_id, self._person),
            addressing.is_for(self._person),
            *conditions,
        )
        section.total += self._tx[INBOX].count(*wanted)
        items = self._tx[INBOX].where(
            *wanted, order=[INBOX.c.created], limit=self._limit - len(section.entries)
        )
        usages = {task.id: task.usage for task in self._tx[TASKS].load(item.task_id for item in items)}
        for item in items:
            action = item.action if item.HasField("action") else Action(command=item.command)
            standing = standings.of(standings.PERSON, headline(item.message, 200), item.create_time, action)
            entry = section.entries.add(title=item.title, standing=standing, usage=usages.get(item.task_id))
            entry.issue_id, entry.issue_number = item.issue_id, item.issue_number
            entry.task_id, entry.chat_id, entry.inbox_item_id = item.task_id, item.chat_id, item.id

    def _tasks(self, found: list[Task], total: int) -> pb.StatusSection:
        section = pb.StatusSection(total=total)
        for task in self.explainer.prepared(found[: self._limit]):
            standing = self.explainer.waits.standing(task)
            entry = section.entries.add(title=task.title, standing=standing, usage=task.usage)
            entry.issue_id, entry.issue_number = task.issue_id, task.issue_number
            entry.task_id, entry.chat_id = task.id, task.chat_id
        return section


def _problems_of(runtime: Runtime) -> Iterator[Standing]:
    if runtime.fault:
        yield _needs_person(f"Runtime {runtime.name} cannot work: {runtime.fault}")
    for hold in runtime.holds:
        yield _needs_person(holds.sentence(runtime, hold), Remedy.LIFT_HOLDS.action(runtime=runtime.id))


def _needs_person(message: str, action: Action | None = None) -> Standing:
    return Standing(message=message, next_actor=standings.PERSON, action=action)


def _problem(wait: Wait) -> Standing:
    standing = wait.standing(0)
    standing.ClearField("since_time")
    return standing
