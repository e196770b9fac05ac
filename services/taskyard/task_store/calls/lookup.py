"""Finding the record that a user means. Records of another workspace do not exist."""

import re

from taskyard.core import names
from taskyard.core.errors import DataLoss, InvalidArgument, NotFound
from taskyard.core.text import headline
from taskyard.task_store.db.kinds import R, folded
from taskyard.task_store.db.records import Records


def not_found(noun: str, typed: str, lister: str = "") -> NotFound | InvalidArgument:
    """The error for a record that is not there. `lister` is the CLI's word for it, if not the noun."""
    if not typed.strip():
        return InvalidArgument(f"{noun}: say which one.")
    lister = lister or noun
    reason = f"{noun.upper().replace(' ', '_')}_NOT_FOUND"
    return NotFound(f"There is no {noun} {headline(typed)!r}; `taskyard {lister} list` shows them.", reason)


def by_id(records: Records[R], workspace_id: str, record_id: str) -> R | None:
    """The workspace's record with this ID, if any."""
    record, c = records.get(record_id), records.c
    if records.is_unreadable(record_id) and records.exists(c.id == record_id, c.workspace_id == workspace_id):
        raise DataLoss(f"The {records.kind.noun} {record_id} is damaged in the database.", "DAMAGED_RECORD")
    return record if getattr(record, "workspace_id", "") == workspace_id else None


def by_name(records: Records[R], workspace_id: str, name: str) -> R | None:
    """The workspace's record with this name, in any letter case, if any."""
    return records.first(workspace_id=workspace_id, name=folded(name)) if name else None


def by_prefix(records: Records[R], workspace_id: str, typed: str) -> R | None:
    """The workspace's one record whose ID starts like this, if any."""
    prefix = typed.strip().lower()
    if names.is_id(prefix) or not re.fullmatch("[0-9a-f]+", prefix):
        return by_id(records, workspace_id, prefix)
    # The added empty string keeps the planner on the primary key, away from the workspace's long index.
    ours = records.c.workspace_id + "" == workspace_id
    return only(records.where(records.c.id >= prefix, records.c.id < prefix + "g", ours, limit=2), typed)


def only(matches: list[R], typed: str) -> R | None:
    """The one match, if any. Several are an error."""
    if len(matches) > 1:
        raise InvalidArgument(f"{headline(typed)!r} fits more than one; give more of the ID.", "AMBIGUOUS")
    return matches[0] if matches else None
