"""What a form is made of, and which control each type of field gets."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from taskyard.client.fields import COMMAND_LINES

_NOTATIONS_OF_MESSAGES = {"Duration": "duration", "Timestamp": "moment", "RepositoryRef": "repositories"}
_FRACTIONS = (FieldDescriptor.TYPE_DOUBLE, FieldDescriptor.TYPE_FLOAT)


@dataclass(frozen=True)
class Field:
    """One control. `path` is dotted, as in an update's mask."""

    path: str
    label: str
    placeholder: str = ""  # In a choice, the words for choosing nothing.
    hint: str = ""
    lines: int = 0  # Text with this is prose or a script: it gets a box, and its spaces are kept.
    required: bool = False
    wide: bool = False
    choices: Mapping[str, str] = field(default_factory=dict)  # The words for each value.
    names: str = ""  # The kind of record whose names are the choices.
    default: Callable[[Any], str] | None = None  # Says which choice an unset value means in a record.
    excludes: str = ""  # The path of the field that a choice here empties.
    parts: tuple["Field", ...] = ()  # The fields of each item, in a list of messages.
    fixed: bool = False  # It is given at creation, and never changes.


@dataclass(frozen=True)
class Section:
    """Fields under one heading. A folded section opens when its heading is pressed."""

    heading: str
    fields: tuple[Field, ...]
    note: str = ""
    folded: bool = True


@dataclass(frozen=True)
class Form:
    """All the fields of one kind of record."""

    record: type[Message]
    fields: tuple[Field, ...]
    sections: tuple[Section, ...] = ()
    # Gives the values that a new record starts with, from the names that the choices offer.
    initial: Callable[[Mapping[str, list[str]]], dict[str, Any]] = lambda names: {}
    then: str = ""  # Where creating a record leads. This and `reveals` are explained in `outcome.js`.
    reveals: Mapping[str, Any] = field(default_factory=dict)

    @property
    def kind(self) -> str:
        """The record's word, such as `agent`."""
        return self.record.DESCRIPTOR.name.lower()

    def all_fields(self) -> Iterator[Field]:
        """Its own fields, and then those of its sections."""
        yield from self.fields
        for section in self.sections:
            yield from section.fields


@dataclass(frozen=True)
class Control:
    """How a field is drawn. `notation` is its `data-as`, which `fields.js` explains."""

    json_path: str
    notation: str
    step: str
    message: Any  # The descriptor of its type, if that is a message.


def control_of(given: Field, message: Any) -> Control:
    """The control for a field of the message with this descriptor."""
    json_names = []
    for name in given.path.split("."):
        described = message.fields_by_name[name]
        json_names.append(described.json_name)
        message = described.message_type
    step = "any" if described.type in _FRACTIONS else "1"
    return Control(".".join(json_names), _notation(given, described), step, message)


def _notation(given: Field, described: Any) -> str:
    if message := described.message_type:
        return "pairs" if message.GetOptions().map_entry else _NOTATIONS_OF_MESSAGES.get(message.name, "rows")
    if given.choices or given.names:
        return "ticks" if described.is_repeated else "choice"
    if described.is_repeated and described.type == FieldDescriptor.TYPE_INT64:
        return "issues"
    if described.is_repeated:
        return "command" if described.name in COMMAND_LINES else "lines"
    if described.type == FieldDescriptor.TYPE_BOOL:
        return "flag"
    if described.type == FieldDescriptor.TYPE_STRING:
        return "text" if given.lines else "line"
    return "optionalNumber" if described.has_presence else "number"


def name(example: str) -> Field:
    """The field for a new record's name."""
    return Field("name", "Name", example, required=True, fixed=True)


def caps(path: str, period: str, counted: str = "") -> tuple[Field, ...]:
    """The fields of a budget, labelled like `Dollars a day`. `counted` names its `tasks`, if it has any."""
    measures = {"cost_usd": "Dollars", "tokens": "Tokens", "tasks": counted}
    return tuple(
        Field(f"{path}.{key}", f"{word} {period}", "No cap") for key, word in measures.items() if word
    )


def count_set(section: Section, record: Message) -> int:
    """How many of a section's fields have a value in the record, which a folded section would hide."""
    values = (attrgetter(each.path)(record) for each in section.fields)
    return sum(bool(value.ByteSize() if isinstance(value, Message) else value) for value in values)
