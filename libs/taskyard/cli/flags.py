"""Options that each set a field of a record or of a request."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import click

from taskyard.cli.invocation import read_text
from taskyard.client.fields import COMMAND_LINES, FieldError, assign
from taskyard.core import enums


@dataclass(frozen=True)
class Flag:
    """An option of a command, and the field that it sets."""

    spelling: str  # For example "--label KEY=VALUE", or a switch such as "--push/--no-push".
    path: str  # The field, such as "labels" or "task_budget.tokens".
    help: str
    required: bool = False  # Whether creating the record needs it.
    # If set, this turns what was typed into the values of several fields, by their paths.
    expand: Callable[[Any], Mapping[str, Any]] | None = None

    @property
    def key(self) -> str:
        """The name under which click passes the option's value."""
        return self.path.replace(".", "_")

    def option(self, message: Any, *, creating: bool = False) -> click.Option:
        """Make click's option. The field's type in `message` decides whether it can be repeated."""
        name, _, metavar = self.spelling.partition(" ")
        field, description = self._field(message), self.help
        if field.enum_type:
            description += f" One of: {', '.join(enums.words(field.enum_type))}."
        if not metavar:
            return click.Option([name, self.key], is_flag=True, default=None, help=description)
        return click.Option(
            [name, self.key],
            metavar=metavar,
            help=description,
            type=read_text if metavar == "TEXT" else str,
            multiple=field.is_repeated and field.name not in COMMAND_LINES,
            required=self.required and creating,
        )

    def values(self, message: Any, typed: Any) -> Mapping[str, Any]:
        """The values that what was typed stands for, by path. An empty value clears the field."""
        if isinstance(typed, tuple):
            listed = self._field(message).enum_type
            typed = [part for each in typed for part in (each.split(",") if listed else [each]) if part]
        return self.expand(typed) if self.expand else {self.path: None if typed == "" else typed}

    def _field(self, message: Any) -> Any:
        *outer, name = self.path.split(".")
        descriptor = reduce(
            lambda kind, step: kind.fields_by_name[step].message_type, outer, message.DESCRIPTOR
        )
        return descriptor.fields_by_name[name]


def options(message: Any, flags: Sequence[Flag], *, creating: bool = False) -> list[click.Parameter]:
    """Make click's options for flags that set fields of this kind of message."""
    return [flag.option(message, creating=creating) for flag in flags]


def set_fields(message: Any, flags: Sequence[Flag], given: Mapping[str, Any]) -> list[str]:
    """Set what was given, and return the names of the message's fields that this touched."""
    touched = set()
    for flag in flags:
        if given[flag.key] in (None, ()):
            continue
        for path, value in flag.values(message, given[flag.key]).items():
            *outer, name = steps = path.split(".")
            try:
                assign(reduce(getattr, outer, message), name, value)
            except FieldError as error:
                raise click.BadParameter(error.problem, param_hint=flag.spelling.split()[0]) from error
            touched.add(steps[0])
    return sorted(touched)


def budget(prefix: str, field: str, scope: str, *, tasks: bool = True) -> list[Flag]:
    """The flags for the caps of one budget, such as `--daily-tokens` and `--daily-cost`."""
    return [
        Flag(f"--{prefix}-tokens N", f"{field}.tokens", f"The most tokens {scope}; 0 for no cap."),
        Flag(f"--{prefix}-cost USD", f"{field}.cost_usd", f"The most dollars {scope}."),
        *([Flag(f"--{prefix}-tasks N", f"{field}.tasks", f"The most tasks {scope}.")] if tasks else []),
    ]


PRIORITY = Flag("--priority PRIORITY", "priority", "low, normal, high, urgent, or a number from -100 to 100.")
