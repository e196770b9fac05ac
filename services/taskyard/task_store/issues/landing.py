"""What becomes of an issue's branches: taken into its result, merged into a base branch, or expired."""

from taskyard.core import branches as states
from taskyard.core import issues as rules
from taskyard.core import limits, prompts, takeovers, times
from taskyard.core.errors import Aborted, FailedPrecondition, InvalidArgument
from taskyard.core.remedies import Remedy
from taskyard.task_store.access import agents
from taskyard.task_store.calls import checks
from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.calls.handlers import rpc
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.issues import assignee, branches, status, work
from taskyard.task_store.issues.actions import step_in, task_of
from taskyard.task_store.issues.driver import driver
from taskyard.task_store.issues.queries import find_issue
from taskyard.task_store.issues.tables import ISSUES
from taskyard.task_store.queue.facts import WorkExpired, WorkExpiring
from taskyard.task_store.queue.tables import TASKS
from taskyard.task_store.queue.tasks import lifecycle
from taskyard.task_store.threads import inbox, waking
from taskyard.v1 import issue_pb2 as pb
from taskyard.v1.task_pb2 import TASK_SOURCE_FOLLOW_UP, Task


@rpc
def take_issue_branch(
    tx: Tx, caller: Caller, request: pb.TakeIssueBranchRequest
) -> pb.TakeIssueBranchResponse:
    """Have one of an issue's other branches brought into its result."""
    issue = step_in(tx, caller, request.issue)
    takeovers.refuse_unless_picked(issue)
    branch = _branch_to_take(tx, issue, request.task_id)
    if issue.workflow:
        driver(tx).take(tx, issue, branch.work.task_id)
    else:
        _take_for_assignee(tx, issue, branch)
    return pb.TakeIssueBranchResponse(issue=issue)


def _branch_to_take(tx: Tx, issue: pb.Issue, typed: str) -> pb.Branch:
    wanted = task_of(tx, issue, typed).line_id if typed else ""
    others = [each for each in branches.of(tx, issue) if each.state != states.RESULT and not each.node]
    found = [each for each in others if wanted in ("", tx[TASKS][each.work.task_id].line_id)]
    listing = f"`taskyard issue get {issue.number}` lists its branches"
    if not found:
        raise FailedPrecondition(f"Issue {issue.number} has no such branch to take; {listing}.", "NO_BRANCH")
    if len(found) > 1:
        raise InvalidArgument(f"task_id: say which branch to take; {listing}.")
    if found[0].state == states.UNDER_WAY:
        raise FailedPrecondition(f"{found[0].agent} is still at work on that branch; wait for its task.")
    return found[0]


def _take_for_assignee(tx: Tx, issue: pb.Issue, branch: pb.Branch) -> None:
    """Queue a task that merges, checks and publishes. Its agent runs only if one of those needs it."""
    maker = tx[TASKS][branch.work.task_id]
    agent = agents.CATALOG.find(tx, issue.workspace_id, issue.assignee or maker.agent).name
    task = work.task_for(issue, agent, TASK_SOURCE_FOLLOW_UP)
    task.prompt, task.taken_task_id = prompts.TAKE_PROMPT, maker.id
    undoes_rerun = branch.state == states.REPLACED and maker.agent == agent
    if undoes_rerun:
        assignee.supersede(tx, issue, task, "The work from before the rerun was taken back.")
        issue.work.CopyFrom(maker.work)
        tx[ISSUES].updated(issue)
    if issue.assignee and issue.status != rules.IN_PROGRESS:
        status.move(tx, issue, rules.TODO)
    inbox.work_goes_on(tx, task)
    lifecycle.queue(tx, task)
    if undoes_rerun:
        task.line_id = maker.line_id
        tx[TASKS].save(task)


@rpc
def record_issue_merge(
    tx: Tx, caller: Caller, request: pb.RecordIssueMergeRequest
) -> pb.RecordIssueMergeResponse:
    """Note that a completed issue's work in one repository has reached a base branch."""
    issue, given = find_issue(tx, caller.workspace_id, request.issue), request.merge
    checks.size("merge", given.ByteSize(), limits.KIB)
    if issue.status != rules.COMPLETED:
        raise rules.MOVES.refusal(issue.status, "be merged")
    if not (part := next((each for each in issue.work.repositories if each.name == given.repository), None)):
        raise InvalidArgument(f"merge.repository: issue {issue.number} has no work in {given.repository!r}.")
    if given.commit != states.tip(part):
        raise Aborted(
            f"The work of issue {issue.number} is at {states.tip(part)[:12]}; merge that.", "STALE_COMMIT"
        )
    merge = pb.Merge(author=caller.author, time=times.timestamp(tx.now))
    checks.copy_fields(given, merge, ["repository", "commit", "base_branch", "base_commit"])
    note_merge(tx, issue, merge)
    return pb.RecordIssueMergeResponse(issue=issue)


def note_merge(tx: Tx, issue: pb.Issue, merge: pb.Merge) -> None:
    """Keep this as the latest landing of an issue's work in its repository."""
    others = [each for each in issue.merges if each.repository != merge.repository]
    checks.copy_fields(pb.Issue(merges=[*others, merge]), issue, ["merges"])
    tx[ISSUES].updated(issue, f"{merge.commit[:8]} was merged into {merge.base_branch}.")
    if not states.only_in_store(issue, issue.work):
        inbox.dealt_with(tx, subject_id=issue.work.task_id, kind=inbox.EXPIRING)


def work_expiring(tx: Tx, fact: WorkExpiring) -> None:
    """Warn in the inbox that the only copy of a branch will be deleted, and say how to keep it."""
    task, issue = fact.task, tx[ISSUES][fact.task.issue_id]
    in_repository = any(each.url for each in states.only_in_store(issue, task.work))
    inbox.tell(
        tx,
        inbox.EXPIRING,
        task,
        title=f"Work on issue {issue.number} expires at {times.spoken_moment(fact.moment)}: {issue.title}",
        message=f"The store has the only copy of {_files(issue, task)}.",
        remedy=Remedy.CHECK_OUT_BRANCH if in_repository else Remedy.SHOW_BRANCH,
    )


def work_expired(tx: Tx, fact: WorkExpired) -> None:
    """Say in the thread what is gone, which also tells the agents that work on the issue later."""
    task, issue = fact.task, tx[ISSUES][fact.task.issue_id]
    inbox.dealt_with(tx, subject_id=task.id, kind=inbox.EXPIRING)
    if states.only_in_store(issue, task.work):
        notice = f"A checkpoint has expired, so {_files(issue, task)} are gone from the store."
        waking.post_notice(tx, work.IssueThread(issue), notice)


def _files(issue: pb.Issue, task: Task) -> str:
    places = (
        f"{each.name if each.url else 'its scratch folder'} (commit {states.tip(each)[:8]})"
        for each in states.only_in_store(issue, task.work)
    )
    return f"the changes that {task.agent} made in {', '.join(places)}"
