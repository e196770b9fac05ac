"""A parent and its sub-issues: it stays out of review until they end, and its agent is then woken once."""

from taskyard.core import dependencies as rules
from taskyard.core import issues, limits, prompts, tasks
from taskyard.core.text import shorten
from taskyard.task_store.access import agents
from taskyard.task_store.calls.caller import SYSTEM
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.issues import relations, status, work
from taskyard.task_store.issues.facts import IssueMoved
from taskyard.task_store.issues.tables import ISSUES
from taskyard.task_store.queue.dispatch import parking
from taskyard.task_store.queue.facts import TaskEnded, TaskWithdrawn
from taskyard.task_store.queue.tables import TASKS
from taskyard.task_store.queue.tasks import lifecycle
from taskyard.task_store.queue.tasks.queries import open_tasks
from taskyard.task_store.threads import chains, waking
from taskyard.v1.comment_pb2 import COMMENT_KIND_NOTE
from taskyard.v1.issue_pb2 import Issue
from taskyard.v1.task_pb2 import TASK_SOURCE_FOLLOW_UP

_ANSWER_BYTES = (
    2 * limits.KIB
)  # The answers of the most sub-issues that an issue can have fit in one comment.


def parent_changed(tx: Tx, issue: Issue, former_id: str) -> None:
    """Have an issue's new parent wait for it, and its former parent wait no longer."""
    if parent := tx[ISSUES].get(issue.parent_id):
        parent.awaited_sub_issues.append(issue.number)
        tx[ISSUES].updated(parent)
        _wake_if_due(tx, parent)
    if (former := tx[ISSUES].get(former_id)) and issue.number in former.awaited_sub_issues:
        former.awaited_sub_issues.remove(issue.number)
        tx[ISSUES].updated(former)
        _wake_if_due(tx, former, news=f"Issue {issue.number} is no longer a sub-issue of this one.")
    if former_id:
        parking.unpark(tx, issue.workspace_id, TASKS.c.issue_id == issue.id)


def issue_moved(tx: Tx, fact: IssueMoved) -> None:
    """Wake a parent whose last sub-issue has ended."""
    issue = fact.issue
    parent = tx[ISSUES].get(issue.parent_id)
    if parent and issue.number in parent.awaited_sub_issues and rules.has_ended(issue):
        _wake_if_due(tx, parent)


def task_ended(tx: Tx, fact: TaskEnded | TaskWithdrawn) -> None:
    """Release the sub-issues that a task has filed, or wake its issue if they have all ended meanwhile."""
    parent = tx[ISSUES].get(fact.task.issue_id)
    if parent and parent.is_split:
        children = [child.id for child in relations.sub_issues(tx, parent)]
        parking.unpark(tx, parent.workspace_id, TASKS.c.issue_id.in_(children))
        if isinstance(fact, TaskEnded):
            catch_up(tx, parent)


def catch_up(tx: Tx, parent: Issue) -> None:
    """Now that its assignee's turn is over, wake an issue whose sub-issues all ended during that turn."""
    if parent.awaited_sub_issues:
        _wake_if_due(tx, parent)


def _wake_if_due(tx: Tx, parent: Issue, news: str = "") -> None:
    """Once all awaited sub-issues have ended, say so in the parent's thread, and wake its assignee."""
    children = [each for each in relations.sub_issues(tx, parent) if each.number in parent.awaited_sub_issues]
    own = [task for task in open_tasks(tx, issue_id=parent.id) if issues.drives(parent, task)]
    # An agent that is still at work may file more, so the end of its turn decides.
    if not all(map(rules.has_ended, children)) or any(task.attempts for task in own):
        return
    parent.ClearField("awaited_sub_issues")
    tx[ISSUES].updated(parent)
    body = "\n\n".join(filter(None, [news, _account(tx, children)]))
    comment = waking.store(tx, work.IssueThread(parent), SYSTEM, body, COMMENT_KIND_NOTE)
    if own:
        own[-1].comment_ids.append(comment.id)
        tx[TASKS].updated(own[-1], "A comment joined it.")
    elif parent.status == issues.IN_PROGRESS or (children and parent.status == issues.REVIEW_PENDING):
        _queue_sequel(tx, parent, comment.id)


def _account(tx: Tx, children: list[Issue]) -> str:
    """What became of each sub-issue, with the start of its answer."""
    parts = ["The sub-issues have ended."] if children else []
    for child in children:
        is_done = rules.was_completed(child)
        parts.append(f"Issue {child.number} was {'completed' if is_done else 'archived unfinished'}:")
        answer = shorten(relations.answer_of(tx, child), _ANSWER_BYTES) if is_done else ""
        parts.append(prompts.fenced(f"{child.title}\n\n{answer}".strip()))
    return "\n\n".join(parts)


def _queue_sequel(tx: Tx, parent: Issue, comment_id: str) -> None:
    if not parent.assignee:  # A workflow goes on by its own steps.
        return
    if not (agent := agents.CATALOG.named(tx, parent.workspace_id, parent.assignee)):
        status.move(tx, parent, issues.TODO, f"Its assignee {parent.assignee} was deleted.")
        return
    task = work.task_for(parent, agent.name, TASK_SOURCE_FOLLOW_UP)
    task.prompt, task.comment_ids[:] = prompts.SUB_ISSUES_PROMPT, [comment_id]
    if splitter := tx[TASKS].first("-created", lane=tasks.lane(task)):
        chains.go_on_from(task, splitter)
    lifecycle.queue(tx, task)
