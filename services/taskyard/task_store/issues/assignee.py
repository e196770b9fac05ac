"""An issue that is driven by an assignee: assigning, rerunning, and following that agent's tasks."""

from taskyard.core import dependencies, prompts, takeovers, tasks, times
from taskyard.core import issues as rules
from taskyard.core.errors import FailedPrecondition
from taskyard.task_store.access.facts import AgentDeleted
from taskyard.task_store.db.kinds import folded
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.issues import status, work
from taskyard.task_store.issues.tables import ISSUES
from taskyard.task_store.queue.dispatch import inputs
from taskyard.task_store.queue.facts import CheckRan, TaskEnded, TaskStarted
from taskyard.task_store.queue.tables import TASKS
from taskyard.task_store.queue.tasks import lifecycle
from taskyard.task_store.queue.tasks.queries import open_tasks
from taskyard.task_store.threads import chains, inbox, questions
from taskyard.task_store.threads.facts import QuestionDeleted
from taskyard.v1 import task_pb2
from taskyard.v1.issue_pb2 import Issue
from taskyard.v1.task_pb2 import Task


def _open_tasks_of(tx: Tx, issue: Issue, agent: str) -> list[Task]:
    found = open_tasks(tx, issue_id=issue.id, agent=folded(agent))
    return [task for task in found if task.source not in tasks.WORKFLOW_SOURCES]


def assign(tx: Tx, issue: Issue, agent: str, chain_id: str = "") -> Task:
    """Make an agent the assignee and give its task. The former assignee's tasks are cancelled."""
    if issue.workflow:
        raise FailedPrecondition(f"Issue {issue.number} has a workflow, so it cannot have an assignee too.")
    at_work = [task for task in _open_tasks_of(tx, issue, issue.assignee) if rules.drives(issue, task)]
    if agent == issue.assignee and at_work:
        return at_work[0]
    replace_assignee(tx, issue, agent, f"The issue was reassigned to {agent}.")
    inbox.dealt_with(tx, issue_id=issue.id, kind=inbox.FAILURE)
    status.move(tx, issue, rules.TODO)
    source = task_pb2.TASK_SOURCE_AUTOPILOT if issue.autopilot_run_id else task_pb2.TASK_SOURCE_ASSIGNMENT
    if chain_id and issue.parent_id:
        source = task_pb2.TASK_SOURCE_SUB_ISSUE
    task = work.task_for(issue, agent, source)
    task.autopilot_run_id, task.chain_id = issue.autopilot_run_id, chain_id
    if chain_id:
        chains.hold_to_cause(tx, task, issue.author)
    return lifecycle.queue(tx, task)


def replace_assignee(tx: Tx, issue: Issue, agent: str, why: str) -> None:
    """Give an issue this assignee. The tasks and questions of the former one, or of the other tries, end."""
    former = [issue.assignee] if issue.assignee else list(issue.tries)
    for other in (name for name in former if name != agent):
        for task in _open_tasks_of(tx, issue, other):
            lifecycle.withdraw(tx, task, why)
        questions.close(tx, questions.still_open(tx, issue.id, other))
    issue.assignee = agent


def require(issue: Issue, action: str) -> None:
    """Refuse an action, such as "rewound", that only an issue with an assignee allows."""
    takeovers.refuse_unless_picked(issue)
    if not issue.assignee:
        instead = "a workflow and " if issue.workflow else ""
        raise FailedPrecondition(
            f"Issue {issue.number} has {instead}no assignee, so it cannot be {action}.", "NO_ASSIGNEE"
        )


def task_to_rerun(tx: Tx, issue: Issue) -> Task | None:
    """The assignee's earliest unfinished task, or else its latest."""
    if not issue.assignee:
        hint = "name a task, or resume it" if issue.workflow else "assign it, or name a task"
        raise FailedPrecondition(f"Issue {issue.number} has no assignee; {hint}.", "NO_ASSIGNEE")
    unfinished = _open_tasks_of(tx, issue, issue.assignee)
    return (
        unfinished[0]
        if unfinished
        else tx[TASKS].first("-created", issue_id=issue.id, agent=folded(issue.assignee))
    )


def rerun(tx: Tx, issue: Issue, agent: str, replaced: Task | None) -> Task:
    """Queue a task on a new line of work, from the files as they were before the replaced task."""
    task = work.task_for(issue, agent, task_pb2.TASK_SOURCE_RERUN)
    if replaced:
        task.prompt, task.comment_ids[:] = replaced.prompt, replaced.comment_ids
        # The work of related issues is added when the rerun begins, as it is by then.
        before = [
            each for each in tx[TASKS].load(inputs.starting_point(tx, replaced)) if each.issue_id == issue.id
        ]
        task.input_task_ids[:] = [each.id for each in before]
        _withdraw_work(tx, issue, replaced, before)
    supersede(tx, issue, task, "It was replaced by a rerun.")
    if rules.drives(issue, task):
        status.move(tx, issue, rules.TODO)
    return lifecycle.queue(tx, task, new_line=True)


def supersede(tx: Tx, issue: Issue, task: Task, why: str) -> None:
    """End an agent's unfinished tasks and questions on an issue. Their comments pass to the new task."""
    for other in _open_tasks_of(tx, issue, task.agent):
        task.comment_ids.extend(comment for comment in other.comment_ids if comment not in task.comment_ids)
        lifecycle.withdraw(tx, other, why)
    questions.close(tx, questions.still_open(tx, issue.id, task.agent))
    inbox.work_goes_on(tx, task)


def publish(tx: Tx, issue: Issue, chosen: Task) -> None:
    """Queue a task that only pushes the work which a person has chosen, without running the agent."""
    task = work.task_for(issue, chosen.agent, task_pb2.TASK_SOURCE_FOLLOW_UP)
    task.prompt, task.taken_task_id = prompts.PUBLISH_PROMPT, chosen.id
    lifecycle.queue(tx, task)


def _withdraw_work(tx: Tx, issue: Issue, replaced: Task, before: list[Task]) -> None:
    maker = tx[TASKS].get(issue.work.task_id)
    same_line = maker and maker.line_id == replaced.line_id
    if maker and same_line and times.micros(maker.create_time) >= times.micros(replaced.create_time):
        issue.ClearField("work")
        if before:
            issue.work.CopyFrom(before[-1].work)
        tx[ISSUES].save(issue)


def _issue_of(tx: Tx, task: Task) -> Issue | None:
    return None if task.source in tasks.WORKFLOW_SOURCES else tx[ISSUES].get(task.issue_id)


def task_started(tx: Tx, fact: TaskStarted) -> None:
    """Show an issue as in progress when its assignee starts."""
    if (issue := _issue_of(tx, fact.task)) and rules.drives(issue, fact.task):
        follow(tx, issue, fact.task, rules.Event.STARTED)


def follow(tx: Tx, issue: Issue, task: Task, event: rules.Event) -> None:
    """Move an issue as an event of this task calls for."""
    for target in rules.PATHS.get((issue.status, event), ()):
        if dependencies.awaits_sub_issues(issue) and target in (rules.REVIEW_PENDING, rules.COMPLETED):
            return  # It stays in progress, and its assignee is woken when the sub-issues have ended.
        if target == rules.REVIEW_PENDING:
            status.await_review(tx, issue, task.output)
        else:
            status.move(tx, issue, target, task.failure_message if target == rules.TODO else "")


def task_ended(tx: Tx, fact: TaskEnded) -> None:
    """Take a task's files as the issue's work, and move the issue if it follows that task."""
    if not (issue := _issue_of(tx, task := fact.task)):
        return
    maker = tx[TASKS].get(issue.work.task_id)
    is_unfinished = maker is not None and maker.status != tasks.COMPLETED
    has_check = bool(work.check_terms(tx, issue).check)
    if rules.takes_work(issue, task, has_check=has_check, is_unfinished=is_unfinished):
        issue.work.CopyFrom(task.work)
        tx[ISSUES].updated(issue)
    if event := rules.event_of(issue, task, _open_tasks_of(tx, issue, task.agent)):
        follow(tx, issue, task, event)


def check_ran(tx: Tx, fact: CheckRan) -> None:
    """Keep the latest result of an issue's check."""
    issue = _issue_of(tx, fact.task)
    if issue and not (rules.awaits_pick(issue) or rules.was_passed_over(issue, fact.task)):
        issue.check_result.CopyFrom(fact.result)
        tx[ISSUES].updated(issue)


def question_deleted(tx: Tx, fact: QuestionDeleted) -> None:
    """Ask for the review that the assignee's question had stood in for."""
    issue = _issue_of(tx, fact.asker)
    if issue and issue.status == rules.REVIEW_PENDING and rules.is_assignees(issue, fact.asker):
        status.ask_for_review(tx, issue, fact.asker.output)


def agent_deleted(tx: Tx, fact: AgentDeleted) -> None:
    """Turn a deleted agent's unfinished issues into drafts. Finished ones keep its name."""
    agent, c = fact.agent, ISSUES.c
    for issue in tx[ISSUES].where(
        c.workspace_id == agent.workspace_id, c.status == rules.TODO, c.assignee == folded(agent.name)
    ):
        issue.ClearField("assignee")
        status.move(tx, issue, rules.DRAFT, f"Its assignee {agent.name} was deleted.")
