"""The ways to find issues."""

import re

from taskyard.task_store.calls import lookup
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.issues.tables import ISSUES
from taskyard.v1.issue_pb2 import Issue


def find_issue(tx: Tx, workspace_id: str, typed: str) -> Issue:
    """The issue that a user means by a number, with or without `#`, or by an ID."""
    key = typed.strip().lower().removeprefix("#")
    if re.fullmatch("[0-9]{1,15}", key):
        found = tx[ISSUES].first(workspace_id=workspace_id, number=int(key))
    else:
        found = lookup.by_id(tx[ISSUES], workspace_id, key)
    if not found:
        raise lookup.not_found("issue", typed)
    return found
