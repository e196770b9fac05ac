"""What all commands share: the common options, the client, and the types of arguments."""

import os
import re
import sys
from typing import Any

import click

from taskyard.client import Client
from taskyard.core import limits
from taskyard.core.errors import InvalidArgument, Unauthenticated
from taskyard.core.remedies import Remedy
from taskyard.core.text import format_size, parse_duration
from taskyard.rpc import tracing

_ALIASES = {"ls": "list", "show": "get", "rm": "delete", "remove": "delete"}
# Every group's help has its verbs in the same order.
_FIRST = ("create", "submit", "list", "get", "update")
_LAST = ("cancel", "archive", "revoke", "delete")
# No option has a space in its name, so an argument such as "- first point" is text.
_PROSE = re.compile(r"-[^=\s]*\s")
_SHIELD = "\0"  # This is put before such text to hide its dash from the parser. No real argument can hold it.


def _remember(context: click.Context, option: click.Parameter, value: object) -> None:
    if value:
        context.meta[str(option.name)] = value


def common_options() -> list[click.Parameter]:
    """The options that every command takes, before or after its name."""
    kept: dict[str, Any] = {"expose_value": False, "callback": _remember}
    return [
        click.Option(["--json"], is_flag=True, help="Print JSON.", **kept),
        click.Option(["--workspace"], metavar="NAME", help="With an operator's token, where to act.", **kept),
        click.Option(["--server"], metavar="HOST:PORT", help="The scheduler to call.", **kept),
    ]


def common(name: str) -> Any:
    """The value of one of the common options; None if it was not given."""
    return click.get_current_context().meta.get(name)


def at_terminal() -> bool:
    """Whether a person seems to have typed the command.

    A script inherits the terminal that it was started at, so standard input alone does not tell. One that
    captures the output or asks for JSON must never wait for an answer.
    """
    return os.isatty(0) and os.isatty(1) and not common("json")


class Command(click.Command):
    """A command that takes the common options, and text that begins with a dash."""

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.params += common_options()

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Parse the arguments, without taking text such as "- first point" for an option."""
        options = [param for param in self.params if isinstance(param, click.Option) and not param.is_flag]
        valued = {name for option in options for name in option.opts}
        shielded = [
            _SHIELD + argument if _PROSE.match(argument) and before not in valued else argument
            for before, argument in zip(["", *args], args, strict=False)
        ]
        return super().parse_args(ctx, shielded)


class Group(click.Group):
    """The verbs for one kind of record."""

    command_class = Command

    def list_commands(self, ctx: click.Context) -> list[str]:
        """The verbs, in the order that every group's help has."""
        own = [name for name in self.commands if name not in _FIRST + _LAST]
        return [name for name in (*_FIRST, *own, *_LAST) if name in self.commands]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        """Find a verb by its name or by an alias, such as `ls`."""
        return self.commands.get(cmd_name) or self.commands.get(_ALIASES.get(cmd_name, ""))


def retry_seconds() -> float:
    """How long to try an unreachable server: briefly for a person, and through a restart for an agent."""
    default = "1m" if os.environ.get("TASKYARD_TASK_ID") else "5s"
    try:
        return parse_duration(os.environ.get("TASKYARD_RETRY_FOR") or default).total_seconds()
    except ValueError as error:
        raise InvalidArgument(f"TASKYARD_RETRY_FOR: {error}.") from error


def client() -> Client:
    """This invocation's client, dialled when it is first needed."""
    root = click.get_current_context().find_root()
    if not isinstance(root.obj, Client):
        dialled = Client(common("server"), workspace=common("workspace"), retry_for=retry_seconds())
        if not root.with_resource(dialled).connection.token:
            raise Unauthenticated(
                f"There is no token for {dialled.connection.endpoint.address}; start Taskyard here with "
                f"`taskyard up`, or sign in with `{Remedy.SIGN_IN.command()}`."
            )
        root.with_resource(tracing.under(tracing.checked(os.environ.get("TRACEPARENT", ""))))
        root.obj = dialled
    return root.obj


def read_word(typed: str) -> str:
    """An argument just as it was typed."""
    return typed.removeprefix(_SHIELD)


def read_text(typed: str) -> str:
    """The text itself, or standard input for `-`."""
    if typed != "-":
        return read_word(typed)
    data = sys.stdin.buffer.read(limits.PROMPT_BYTES + 1)
    if len(data) > limits.PROMPT_BYTES:
        raise InvalidArgument(
            f"Standard input is longer than {format_size(limits.PROMPT_BYTES)}; shorten it."
        )
    return data.decode("utf-8-sig", errors="replace")


def seconds(typed: str) -> float:
    """Read a duration such as `5m`, as a number of seconds."""
    return parse_duration(typed).total_seconds()


timeout_option = click.option(
    "--timeout", type=seconds, metavar="DURATION", help="Give up after this long, with exit code 124."
)
