"""YAML or JSON as mappings, lists and text.

Scalars stay as they were typed, because only the field knows whether `no` or `1.10` is a word or a value.
"""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

import yaml

from taskyard.core.errors import InvalidArgument
from taskyard.core.limits import MIB
from taskyard.core.text import format_size

Tree: TypeAlias = "str | bool | list[Tree] | dict[str, Tree] | None"

FILE_BYTES = 8 * MIB
VALUES = 200_000
NESTING = 20

_NULLS = ("", "~", "null", "Null", "NULL")
_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "map", "seq")}
# An escape in JSON. The group is one that gives half of a surrogate pair, which is no text.
_ESCAPE = re.compile(r"\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)|\\.", re.IGNORECASE)
_KEPT_OF_LONG_PROBLEM = 400  # This many characters stay at its start, and at its end.
_SPACE = re.compile(r"\s*")


def parse(data: bytes) -> list[Tree]:
    """The documents of a file. A ValueError says what is wrong with it."""
    if len(data) > FILE_BYTES:
        raise ValueError(f"it is larger than {format_size(FILE_BYTES)}; split it")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line} is not UTF-8; save the file as UTF-8") from error
    try:
        return list(_json_documents(text))
    except (json.JSONDecodeError, RecursionError):
        return _YamlReader(text).documents()


def refusal(source: str, error: ValueError) -> InvalidArgument:
    """The error for a file. A problem begins with the place and ends with the cause, whatever it quotes."""
    problem = str(error)
    if len(problem) > 2 * _KEPT_OF_LONG_PROBLEM:
        problem = f"{problem[:_KEPT_OF_LONG_PROBLEM]}…{problem[-_KEPT_OF_LONG_PROBLEM:]}"
    return InvalidArgument(f"{source}: {problem}{'' if problem.endswith('?') else '.'}")


def _mapping(pairs: Iterable[tuple[str, Tree]]) -> dict[str, Tree]:
    found: dict[str, Tree] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key {key!r} appears twice; keep one")
        found[key] = value
    return found


def _json_documents(text: str) -> Iterator[Tree]:
    """Read JSON, which a YAML parser would refuse if it has surrogate pairs or one object a line."""
    decoder = json.JSONDecoder(object_pairs_hook=_mapping, parse_int=str, parse_float=str, parse_constant=str)
    end = 0
    while (gap := _SPACE.match(text, end)) and gap.end() < len(text):
        document, end = decoder.raw_decode(text, gap.end())
        yield document
    if half := next((escape for escape in _ESCAPE.finditer(text) if escape[1]), None):
        line = text.count("\n", 0, half.start()) + 1
        raise ValueError(f"line {line}: {half[1]} is half of a character; write the whole one, or remove it")


class _YamlReader:
    """Builds trees from the parser's events.

    An alias counts towards the limits at its expanded size, so a small file cannot grow into a huge tree.
    """

    def __init__(self, text: str) -> None:
        self._events: Iterator[Any] = yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        self._anchors: dict[str, tuple[Tree, int, int]] = {}
        self._values = self._characters = self._line = 0

    def documents(self) -> list[Tree]:
        try:
            return [self._tree(event, 0) for event in self._events if isinstance(event, yaml.NodeEvent)]
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else self._line
            raise ValueError(
                f"line {line}: {error.problem}; indent with spaces, and put quotes around text that starts "
                "with a symbol or has ': ' in it"
            ) from error
        except yaml.YAMLError as error:
            raise ValueError("it has control characters; save it as plain UTF-8 text") from error
        except ValueError as error:
            raise ValueError(f"line {self._line}: {error}") from error

    def _tree(self, event: Any, depth: int) -> Tree:
        self._line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise ValueError(
                    f"*{event.anchor} names no anchor; put quotes around text that starts with *"
                )
            tree, values, characters = self._anchors[event.anchor]
            self._count(values, characters)
            return tree
        if depth > NESTING:
            raise ValueError(f"it nests deeper than {NESTING} levels")
        if event.tag and event.tag not in _TAGS:
            raise ValueError(f"the tag {event.tag} is not known; put quotes around text that starts with !")
        values, characters = self._values, self._characters
        self._count(1, len(getattr(event, "value", "")))
        if isinstance(event, yaml.ScalarEvent):
            tree = None if event.value in _NULLS and not (event.style or event.tag) else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            tree = [self._tree(item, depth + 1) for item in self._children()]
        else:
            tree = self._merged(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = tree, self._values - values, self._characters - characters
        return tree

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _pairs(self, depth: int) -> Iterator[tuple[str, Tree]]:
        for key in self._children():
            if not isinstance(key, yaml.ScalarEvent):
                raise ValueError("a key must be a word; put quotes around text that starts with { or [")
            self._tree(key, depth)
            value = self._tree(next(self._events), depth)
            self._line = key.start_mark.line + 1 if key.start_mark else self._line
            yield key.value, value

    def _merged(self, depth: int) -> dict[str, Tree]:
        mapping = _mapping(self._pairs(depth))
        defaults = mapping.pop("<<", [])
        for default in defaults if isinstance(defaults, list) else [defaults]:
            if not isinstance(default, dict):
                raise ValueError("<< takes a mapping, or a list of them")
            mapping |= {key: value for key, value in default.items() if key not in mapping}
        return mapping

    def _count(self, values: int, characters: int) -> None:
        self._values += values
        self._characters += characters
        if self._values > VALUES or self._characters > FILE_BYTES:
            raise ValueError(
                f"with its aliases, it passes {VALUES:,} values or {format_size(FILE_BYTES)}; split it"
            )
