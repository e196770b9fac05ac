"""Fields as people write them, in files and in flags: `high`, `5m`, `wait`, `make test`."""

import base64
import math
import shlex
from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.duration_pb2 import Duration
from google.protobuf.timestamp_pb2 import Timestamp

from taskyard.core import enums, limits
from taskyard.core.text import format_size, headline, parse_duration
from taskyard.v1.repository_pb2 import RepositoryRef

if TYPE_CHECKING:
    from taskyard.client.syntax import Tree

PRIORITIES = {"low": -10, "normal": 0, "high": 10, "urgent": 20}
COMMAND_LINES = ("command", "extra_args")

_TRUTHS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_MILLISECONDS = {"d": 86_400_000, "h": 3_600_000, "m": 60_000, "s": 1000}


class FieldError(ValueError):
    """A value that does not fit its field. `path` leads to the field: `node 'api'`, `review`, `by`."""

    def __init__(self, problem: str, *path: str) -> None:
        super().__init__(f"{', '.join(path)}: {problem}" if path else problem)
        self.problem, self.path = problem, path


def within(error: ValueError, place: str) -> FieldError:
    """The same error, with `place` put at the front of its path."""
    if isinstance(error, FieldError):
        return FieldError(error.problem, place, *error.path)
    return FieldError(str(error), place)


def is_map(field: Any) -> bool:
    """Whether a protobuf field is a map."""
    return bool(field.message_type and field.message_type.GetOptions().map_entry)


def choose(typed: str, choices: Collection[str], what: str) -> str:
    """The choice that was meant: `max_parallel` for `maxParallel` or `Max-Parallel`."""
    spellings = {choice.lower().replace("_", ""): choice for choice in choices}
    plain = typed.strip().lower().replace("_", "").replace("-", "")
    if plain in spellings:
        return spellings[plain]
    import difflib  # Every command loads this module, and few get this far.

    close = difflib.get_close_matches(plain[:100], spellings, n=1)
    advice = f"did you mean {spellings[close[0]]!r}?" if close else f"choose from {', '.join(choices)}"
    raise ValueError(f"{headline(typed, 60)!r} is not {what}; {advice}")


def read_time(text: str) -> datetime:
    """Read an RFC 3339 time or a day, in UTC unless it has an offset; or a duration from now."""
    try:
        time = datetime.fromisoformat(text.strip().upper())
        return (time if time.tzinfo else time.replace(tzinfo=UTC)).astimezone(UTC)
    except (ValueError, OverflowError):
        try:
            return datetime.now(UTC) + parse_duration(text)
        except ValueError:
            raise ValueError(f"{text!r} is not a time; write it like 2030-01-31T09:00:00Z or 30d") from None


def write_duration(span: timedelta) -> str:
    """Write a duration as `90s` or `2h`. Unlike `format_duration`, this never rounds."""
    milliseconds = span / timedelta(milliseconds=1)
    unit = next((unit for unit, size in _MILLISECONDS.items() if milliseconds % size == 0), "ms")
    return f"{milliseconds / _MILLISECONDS.get(unit, 1):.3f}".rstrip("0").rstrip(".") + unit


def fill(message: Any, tree: "Tree", ignored: Collection[str] = ()) -> None:
    """Set a message's fields from a mapping."""
    if not isinstance(tree, dict):
        raise ValueError("it must be a mapping of fields, written `name: value`")
    fields, seen = [field.name for field in message.DESCRIPTOR.fields if field.name not in ignored], set()
    for key, value in tree.items():
        if key in ignored:
            continue
        name = key if key in fields else choose(key, fields, "a field")
        if name in seen:
            raise ValueError(f"{name!r} appears twice; keep one")
        seen.add(name)
        assign(message, name, value)


def assign(message: Any, name: str, value: "Tree") -> None:
    """Replace one field. None leaves it unset."""
    field = message.DESCRIPTOR.fields_by_name[name]
    message.ClearField(name)
    if value is None:
        return
    if field.is_repeated and field.message_type and not is_map(field):
        _add_messages(getattr(message, name), name, value)
        return
    try:
        if is_map(field):
            getattr(message, name).update(_pairs(value))
        elif field.is_repeated:
            getattr(message, name).extend(_scalar(field, item) for item in _items(field, value))
        elif field.message_type:
            _set_message(getattr(message, name), value)
        else:
            setattr(message, name, _scalar(field, value))
    except ValueError as error:
        raise within(error, name) from error


def _add_messages(messages: Any, name: str, value: "Tree") -> None:
    noun = "repository" if name == "repositories" else name.removesuffix("s")
    for position, item in enumerate(value if isinstance(value, list) else [value], 1):
        try:
            _set_message(messages.add(), item)
        except ValueError as error:
            label = item.get("id") or item.get("name") if isinstance(item, dict) else None
            raise within(error, f"{noun} {label if isinstance(label, str) else position!r}") from error


def _set_message(message: Any, value: "Tree") -> None:
    message.SetInParent()
    if isinstance(message, Duration):
        message.FromTimedelta(parse_duration(_text(value)))
    elif isinstance(message, Timestamp):
        message.FromDatetime(read_time(_text(value)))
    elif isinstance(message, RepositoryRef) and isinstance(value, str):
        setattr(message, "url" if "/" in value or ":" in value else "name", value)
    else:
        fill(message, value)


def _pairs(value: "Tree") -> dict[str, str]:
    if isinstance(value, dict):
        return {key: "" if item is None else _text(item) for key, item in value.items()}
    pairs = [_text(item).partition("=") for item in (value if isinstance(value, list) else [value])]
    for key, equals, _ in pairs:
        if not (key and equals):
            raise ValueError(f"{key!r} must be written KEY=VALUE")
    return {key: item for key, _, item in pairs}


def _items(field: Any, value: "Tree") -> "list[Tree]":
    if isinstance(value, list):
        return value
    if field.name not in COMMAND_LINES:
        return [value]
    if len(text := _text(value)) > limits.AGENT_BYTES:  # Splitting takes quadratic time in a word's length.
        raise ValueError(f"it is longer than {format_size(limits.AGENT_BYTES)}")
    try:
        return list(shlex.split(text))
    except ValueError as error:
        raise ValueError(f"it cannot be split into words as a shell would ({str(error).lower()})") from error


def _text(value: "Tree") -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if value is None:
        raise ValueError("a value is missing; put quotes around it if it is meant as text")
    if not isinstance(value, str):
        raise ValueError("it must be one value; put quotes around text that has ': ' or brackets in it")
    return value


def _scalar(field: Any, value: "Tree") -> object:
    text = _text(value)
    word = text.strip().lower()
    if field.type == FieldDescriptor.TYPE_STRING:
        return text
    if field.type == FieldDescriptor.TYPE_BYTES:
        try:
            return base64.b64decode("".join(text.split()), validate=True)
        except ValueError:
            raise ValueError("it is not Base64") from None
    if field.enum_type:
        return enums.number(field.enum_type, text)
    if field.type == FieldDescriptor.TYPE_BOOL:
        return _TRUTHS[choose(word, _TRUTHS, "true or false")]
    if field.name == "priority" and word.isalpha():
        return PRIORITIES[choose(word, PRIORITIES, "a priority")]
    whole = field.type != FieldDescriptor.TYPE_DOUBLE
    try:
        number = int(word.removesuffix(".0")) if whole else float(word)
    except ValueError:
        raise ValueError(f"{headline(text, 60)!r} is not a {'whole ' * whole}number") from None
    if not (whole or math.isfinite(number)):
        raise ValueError(f"{text!r} is not a number")
    return number
