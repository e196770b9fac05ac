"""Checks on input that several calls share. Each error names its field."""

import math
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from google.protobuf.field_mask_pb2 import FieldMask
from google.protobuf.message import Message
from sqlalchemy import ColumnElement, and_

from taskyard.core import tasks
from taskyard.core.errors import InvalidArgument
from taskyard.core.text import format_size, headline
from taskyard.task_store.db.kinds import SEARCHED_CHARACTERS, folded
from taskyard.v1.common_pb2 import Budget

# Each term is one more condition, and SQLite limits those. A longer search is taken as one phrase.
_MOST_SEARCH_TERMS = 50


def no_nul(message: Message) -> None:
    """Refuse a NUL character in any text, since no column, command line or variable could hold one."""
    for field, value in message.ListFields():
        items: Iterable[Any] = value if field.is_repeated else [value]
        for item in [*value, *value.values()] if isinstance(value, Mapping) else items:
            if isinstance(item, Message):
                no_nul(item)
            elif isinstance(item, str) and "\0" in item:
                raise InvalidArgument(f"{field.name}: text cannot hold a NUL character.")


def size(field: str, length: int, limit: int) -> None:
    """Refuse a field that has more bytes than its limit."""
    if length > limit:
        raise InvalidArgument(
            f"{field}: {length:,} bytes is over the limit of {format_size(limit)}.", "TOO_LARGE"
        )


def text(field: str, value: str, limit: int, *, required: bool = False) -> None:
    """Refuse text that is too long, or blank though it is required."""
    if required and not value.strip():
        raise InvalidArgument(f"{field}: it is empty; write something.", "EMPTY")
    size(field, len(value.encode()), limit)


def priority(value: int) -> None:
    """Refuse a priority that is out of range."""
    if abs(value) > tasks.MAX_PRIORITY:
        raise InvalidArgument(f"priority: it must be from -{tasks.MAX_PRIORITY} to {tasks.MAX_PRIORITY}.")


def budget(field: str, value: Budget) -> None:
    """Refuse a cap that is negative or no number."""
    if min(value.tokens, value.cost_usd, value.tasks) < 0 or not math.isfinite(value.cost_usd):
        raise InvalidArgument(f"{field}: a cap must be a positive number, or zero for none.")


def masked_paths(source: Message, mask: FieldMask, changeable: Collection[str]) -> list[str]:
    """The fields that an update replaces."""
    if list(mask.paths) == ["*"]:
        return list(changeable)
    paths = list(mask.paths) or [field.name for field, _ in source.ListFields() if field.name in changeable]
    descriptor: Any = source.DESCRIPTOR
    for path in paths:
        if path.partition(".")[0] not in changeable or not FieldMask(paths=[path]).IsValidForDescriptor(
            descriptor
        ):
            raise InvalidArgument(
                f"update_mask: {headline(path)!r} cannot be changed; choose from {', '.join(changeable)}."
            )
    return paths


def copy_fields(source: Message, target: Message, paths: Iterable[str]) -> None:
    """Replace those fields of the target. One that is unset in the source becomes unset."""
    present = {field.name for field, _ in source.ListFields()}
    for path in paths:
        name, _, inner = path.partition(".")
        if inner:
            copy_fields(getattr(source, name), getattr(target, name), [inner])
            continue
        target.ClearField(name)
        if name in present:
            FieldMask(paths=[name]).MergeMessage(source, target)


def contains(column: ColumnElement[str], typed: str) -> ColumnElement[bool]:
    """The condition that a column contains what was typed, taken literally."""
    text("text", typed, SEARCHED_CHARACTERS)
    return column.contains(folded(typed), autoescape=True)


def search(
    column: ColumnElement[str], typed: str, is_of_issue: Callable[[int], ColumnElement[bool]]
) -> ColumnElement[bool]:
    """The condition that a search column has every word that was typed, in any order.

    Words in double quotes stay together. `#12`, or `12` as the whole search, also finds what belongs to that
    issue.
    """
    text("text", typed, SEARCHED_CHARACTERS)
    terms = [phrase or word for phrase, word in re.findall(r'"([^"]+)"|(\S+)', typed)]
    if not 0 < len(terms) <= _MOST_SEARCH_TERMS:
        return contains(column, typed)
    conditions = []
    for term in terms:
        number = re.fullmatch("#?([0-9]{1,15})" if len(terms) == 1 else "#([0-9]{1,15})", term)
        in_text = contains(column, term)
        conditions.append(in_text | is_of_issue(int(number[1])) if number else in_text)
    return and_(*conditions)
