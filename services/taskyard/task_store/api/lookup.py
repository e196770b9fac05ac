"""Finding the record that a user means. Records of another workspace do not exist."""

import re

from taskyard.core import names
from taskyard.core.errors import InvalidArgument, NotFound
from taskyard.core.text import headline
from taskyard.task_store.db.kinds import R, folded
from taskyard.task_store.db.records import Records
from taskyard.task_store.db.transaction import Tx
from taskyard.v1.issue_pb2 import Issue
from taskyard.v1.task_pb2 import Task


def not_found(noun: str, typed: str, lister: str = "") -> NotFound | InvalidArgument:
    if not typed.strip():
        return InvalidArgument(f"{noun}: say which one.")
    lister = lister or noun
    reason = f"{noun.upper().replace(' ', '_')}_NOT_FOUND"
    return NotFound(f"There is no {noun} {headline(typed)!r}; `taskyard {lister} list` shows them.", reason)


def by_id(records: Records[R], workspace_id: str, record_id: str) -> R | None:
    record = records.get(record_id)
    return record if getattr(record, "workspace_id", "") == workspace_id else None


def by_name(records: Records[R], workspace_id: str, name: str) -> R | None:
    return records.first(workspace_id=workspace_id, name=folded(name)) if name else None


def by_prefix(records: Records[R], workspace_id: str, typed: str) -> R | None:
    prefix = typed.strip().lower()
    if names.is_id(prefix) or not re.fullmatch("[0-9a-f]+", prefix):
        return by_id(records, workspace_id, prefix)
    # The added empty string keeps the planner on the primary key, away from the workspace's long index.
    ours = records.c.workspace_id + "" == workspace_id
    return only(records.where(records.c.id >= prefix, records.c.id < prefix + "g", ours, limit=2), typed)


def only(matches: list[R], typed: str) -> R | None:
    if len(matches) > 1:
        raise InvalidArgument(f"{headline(typed)!r} fits more than one; give more of the ID.", "AMBIGUOUS")
    return matches[0] if matches else None


def task(tx: Tx, workspace_id: str, typed: str) -> Task:
    if found := by_prefix(tx.tasks, workspace_id, typed):
        return found
    raise not_found("task", typed)


def issue(tx: Tx, workspace_id: str, typed: str) -> Issue:
    key = typed.strip().lower().removeprefix("#")
    if re.fullmatch("[0-9]{1,15}", key):
        found = tx.issues.first(workspace_id=workspace_id, number=int(key))
    else:
        found = by_id(tx.issues, workspace_id, key)
    if not found:
        raise not_found("issue", typed)
    return found
