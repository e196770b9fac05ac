"""Etags, with which an update makes sure that it overwrites nobody's edit.

An etag is a hash of the fields that people edit. It is computed for each answer and never stored, so
counters and statuses do not change it, and records from before there were etags have one too.
"""

import functools
import hashlib
from collections.abc import Iterable
from typing import Any

from google.protobuf.message import Message

from taskyard.core.errors import Aborted

_EDITED_FIELDS: dict[str, frozenset[str]] = {}


def cover(message: type[Message], fields: Iterable[str]) -> None:
    """Declare which fields of a kind of record its etag stands for."""
    _EDITED_FIELDS[message.DESCRIPTOR.name] = frozenset(fields)


def of(record: Message) -> str:
    """The record's etag."""
    fields = _EDITED_FIELDS[record.DESCRIPTOR.name]
    edited = type(record)(
        **{field.name: value for field, value in record.ListFields() if field.name in fields}
    )
    return hashlib.sha256(edited.SerializeToString(deterministic=True)).hexdigest()[:16]


def check(etag: str, record: Message) -> None:
    """Refuse an etag that is not the record's present one."""
    if etag != of(record):
        raise Aborted(
            f"The {record.DESCRIPTOR.name.lower()} was edited after you read it, so nothing was saved; "
            "read it again, and repeat your change.",
            "STALE_ETAG",
        )


@functools.cache
def _fields_with_etags(response: Any) -> list[Any]:
    return [
        each for each in response.fields if each.message_type and "etag" in each.message_type.fields_by_name
    ]


def fill_in(response: Message) -> None:
    """Give each record in an answer its etag."""
    for field in _fields_with_etags(response.DESCRIPTOR):
        if field.is_repeated or response.HasField(field.name):
            value = getattr(response, field.name)
            for record in value if field.is_repeated else [value]:
                record.etag = of(record)
