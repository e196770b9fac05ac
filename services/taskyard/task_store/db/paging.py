"""Pages of records, bounded by count and by bytes."""

import re
from collections.abc import Iterable
from typing import Any, Protocol

from sqlalchemy import ColumnElement, func, select, tuple_

from taskyard.core import limits
from taskyard.core.errors import InvalidArgument
from taskyard.task_store.db.kinds import R
from taskyard.task_store.db.records import Records

_PATTERNS = {int: "([0-9a-f]{1,15})", str: "([0-9A-Za-z_-]{1,200})"}


class PageRequest(Protocol):
    """The request of any call that lists."""

    page_size: int
    page_token: str


def page_size(request: PageRequest, default: int = 50, most: int = 1000) -> int:
    """How many results a request gets."""
    if request.page_size < 0:
        raise InvalidArgument("page_size cannot be negative.")
    return min(request.page_size or default, most)


def encode(*position: int | str) -> str:
    """Write a page token or a cursor."""
    return "_".join(f"{value:x}" if isinstance(value, int) else value for value in position)


def decode(token: str, *kinds: type) -> list[Any]:
    """Read a page token or a cursor, whose values must have these types. Only the last may be text."""
    if match := re.fullmatch("_".join(_PATTERNS[kind] for kind in kinds), token):
        return [
            int(value, 16) if kind is int else value
            for kind, value in zip(kinds, match.groups(), strict=True)
        ]
    raise InvalidArgument("The page token or cursor is not one that this call gave out.", "BAD_CURSOR")


def page(
    records: Records[R],
    request: PageRequest,
    conditions: Iterable[ColumnElement[bool]],
    *,
    newest_first: bool = False,
    order_by: ColumnElement[int] | None = None,
) -> tuple[list[R], str]:
    """One page, by default in the order of creation, and the token of the next."""
    size, key = page_size(request), (records.c.created if order_by is None else order_by, records.c.id)
    query = select(*key, func.length(records.c.body)).where(*conditions)
    if request.page_token:
        last = tuple_(*decode(request.page_token, int, str))
        query = query.where(tuple_(*key) < last if newest_first else tuple_(*key) > last)
    rows = records.rows(
        query.order_by(*(column.desc() if newest_first else column for column in key)).limit(size + 1)
    )
    kept: list[Any] = []
    room = limits.PAGE_BYTES
    for row in rows[:size]:
        room -= row[2]
        if room < 0 and kept:
            break
        kept.append(row)
    return records.load(row[1] for row in kept), encode(*kept[-1][:2]) if len(kept) < len(rows) else ""
