"""A kind of record: the mapping between one table's rows and one protobuf message."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, Protocol, Self, TypeVar

from google.protobuf.timestamp_pb2 import Timestamp
from sqlalchemy import Column, Table
from sqlalchemy.sql.base import ReadOnlyColumnCollection

from taskyard.core.text import headline
from taskyard.core.times import micros
from taskyard.v1 import event_pb2

SEARCHED_CHARACTERS = 2000


class Record(Protocol):
    """What every stored message has."""

    id: str

    @property
    def create_time(self) -> Timestamp: ...
    def SerializeToString(self) -> bytes: ...
    @classmethod
    def FromString(cls, data: bytes, /) -> Self: ...


R = TypeVar("R", bound=Record)
Row = dict[str, Any]

BY_TABLE: dict[str, "Kind[Any]"] = {}


def _nothing(_record: object) -> Row:
    return {}


@dataclass(frozen=True, eq=False)
class Kind(Generic[R]):
    """One kind of record. `tx[KIND]` gives its records in a transaction."""

    noun: str
    table: Table
    message: type[R]
    # Derives the table's own columns from a record.
    columns: Callable[[R], Row] = _nothing
    # A kind that is private to the store has no events.
    event_kind: event_pb2.RecordKind.ValueType = event_pb2.RECORD_KIND_UNSPECIFIED
    # The fields of its events that the record does not have under the same name.
    event_fields: Callable[[R], Row] = _nothing
    # Whether single records are watched, so that a change wakes the topic of the record's ID.
    watched: bool = False
    # The columns by which background loops find work. They are cleared when a record is set aside.
    loop_columns: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        BY_TABLE[self.table.name] = self

    @property
    def c(self) -> ReadOnlyColumnCollection[str, Column[Any]]:
        """The table's columns, for queries."""
        return self.table.c

    def row(self, record: R) -> Row:
        """Turn a record into its row."""
        return {
            "id": record.id,
            "workspace_id": getattr(record, "workspace_id", ""),
            "created": micros(record.create_time),
            "body": record.SerializeToString(),
            **self.columns(record),
        }

    def event(self, record: Any, action: event_pb2.EventAction.ValueType, message: str) -> event_pb2.Event:
        """Describe a change to a record, for those who watch its workspace."""
        status = record.DESCRIPTOR.fields_by_name.get("status")
        fields: Row = {"issue_id": getattr(record, "issue_id", ""), "chat_id": getattr(record, "chat_id", "")}
        return event_pb2.Event(
            kind=self.event_kind,
            action=action,
            record_id=record.id,
            status=status.enum_type.values_by_number[record.status].name if status else "",
            message=headline(message, 500),
            **(fields | self.event_fields(record)),
        )


def folded(text: str) -> str:
    """Text as columns hold it: in one letter case, and without the NUL that PostgreSQL refuses."""
    return text.casefold().replace("\0", "")


def name_column(record: Any) -> Row:
    """The columns of a record that is found by its name alone."""
    return {"name": folded(record.name)}


def search_column(title: str, text: str) -> str:
    """What a search looks through: the title, and the start of the text."""
    return folded(f"{title}\n{text[:SEARCHED_CHARACTERS]}")
