"""Totals of what was spent."""

import datetime
from collections import defaultdict

from taskyard.core import budgets
from taskyard.core.errors import InvalidArgument
from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.calls.handlers import rpc
from taskyard.task_store.db import paging
from taskyard.task_store.db.kinds import folded
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.issues.queries import find_issue
from taskyard.task_store.queue.tables import SPENDING
from taskyard.v1 import usage_pb2 as pb

_FIELDS = {
    pb.USAGE_GROUP_DAY: "day",
    pb.USAGE_GROUP_AGENT: "agent",
    pb.USAGE_GROUP_ISSUE: "issue_number",
    pb.USAGE_GROUP_REPOSITORY: "repository",
}


def _day(field: str, typed: str) -> str:
    try:
        return datetime.date.fromisoformat(typed).isoformat()
    except ValueError:
        raise InvalidArgument(f"{field}: write the day as YYYY-MM-DD.") from None


@rpc
def get_usage(tx: Tx, caller: Caller, request: pb.GetUsageRequest) -> pb.GetUsageResponse:
    """Add up spending, in the groups that are asked for."""
    c = SPENDING.c
    conditions = [c.workspace_id == caller.workspace_id]
    if request.first_day:
        conditions.append(c.day >= _day("first_day", request.first_day))
    if request.last_day:
        conditions.append(c.day <= _day("last_day", request.last_day))
    if request.agent:
        conditions.append(c.agent == folded(request.agent))
    if request.issue:
        conditions.append(c.issue_number == find_issue(tx, caller.workspace_id, request.issue).number)
    if not set(request.group_by) <= _FIELDS.keys():
        raise InvalidArgument("group_by: choose from day, agent, issue and repository.")
    fields = [_FIELDS[group] for group in dict.fromkeys(request.group_by)]

    total = pb.UsageRow()
    groups: dict[tuple[str | int, ...], pb.UsageRow] = defaultdict(pb.UsageRow)
    for spent in tx[SPENDING].where(*conditions):
        if request.repository and folded(request.repository) not in map(folded, spent.repository.split("+")):
            continue
        group = groups[tuple(getattr(spent, field) for field in fields)]
        for field in fields:
            setattr(group, field, getattr(spent, field))
        for row in (group, total):
            budgets.add(row.usage, spent.usage)
            row.tasks += spent.tasks

    start = paging.decode(request.page_token, int)[0] if request.page_token else 0
    end = start + paging.page_size(request)
    rows = [groups[key] for key in sorted(groups)[start:end]]
    return pb.GetUsageResponse(
        rows=rows, next_page_token=paging.encode(end) if end < len(groups) else "", total=total
    )
