"""Lists of tasks."""

from sqlalchemy import ColumnElement, select

from taskyard.task_store.calls import checks, lookup
from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.calls.handlers import rpc
from taskyard.task_store.db.kinds import folded
from taskyard.task_store.db.paging import page
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.issues.queries import find_issue
from taskyard.task_store.issues.tables import ISSUES
from taskyard.task_store.queue.tables import TASKS
from taskyard.task_store.threads import chats
from taskyard.task_store.workflows.tables import STEPS
from taskyard.v1 import task_pb2 as pb


@rpc
def list_tasks(tx: Tx, caller: Caller, request: pb.ListTasksRequest) -> pb.ListTasksResponse:
    """Give a page of tasks, newest first."""
    found, token = page(tx[TASKS], request, _conditions(tx, caller.workspace_id, request), newest_first=True)
    return pb.ListTasksResponse(tasks=found, next_page_token=token)


def _conditions(tx: Tx, workspace_id: str, request: pb.ListTasksRequest) -> list[ColumnElement[bool]]:
    c = TASKS.c
    conditions = []
    if request.issue:
        conditions.append(c.issue_id == find_issue(tx, workspace_id, request.issue).id)
    if request.chat:
        conditions.append(c.chat_id == chats.CATALOG.find(tx, workspace_id, request.chat).id)
    if request.step_id:
        step = lookup.by_id(tx[STEPS], workspace_id, request.step_id)
        conditions += [c.issue_id == (step.issue_id if step else ""), c.step_id == request.step_id]
    # An issue or a chat implies its workspace, and has the shorter index.
    conditions = conditions or [c.workspace_id == workspace_id]
    if request.statuses:
        conditions.append(c.status.in_(set(request.statuses)))
    if request.sources:
        conditions.append(c.source.in_(set(request.sources)))
    if request.agent:
        conditions.append(c.agent == folded(request.agent))
    if request.text:
        issues = select(ISSUES.c.id).where(ISSUES.c.workspace_id == workspace_id)
        conditions.append(
            checks.search(
                c.search, request.text, lambda number: c.issue_id.in_(issues.where(ISSUES.c.number == number))
            )
        )
    return conditions
