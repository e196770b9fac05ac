"""The table of commands, and how their errors become one sentence and an exit code."""

import importlib
import os

import click

from taskyard.cli import terminal
from taskyard.cli.invocation import common_options
from taskyard.client.client import WAIT_TIMEOUT
from taskyard.core.errors import InvalidArgument, TaskyardError

# Each command's module, which is loaded only when it is needed.
_SECTIONS = {
    "Start": {
        "up": "up",
        "serve": "up",
        "login": "login",
        "join": "join",
        "whoami": "people",
        "doctor": "doctor",
    },
    "Work": {
        "status": "status",
        "run": "run",
        "issue": "issues",
        "task": "tasks",
        "step": "steps",
        "chat": "chats",
        "comment": "comments",
        "attachment": "attachments",
        "ask": "comments",
        "inbox": "inbox",
        "mcp": "mcp",
    },
    "Set up": {
        "connect": "connect",
        "agent": "setup",
        "repo": "setup",
        "skill": "skills",
        "forge": "forges",
        "workflow": "workflows",
        "autopilot": "autopilots",
        "notifier": "notifiers",
        "apply": "config",
        "export": "config",
    },
    "Operate": {
        "runtime": "runtimes",
        "workspace": "access",
        "person": "people",
        "token": "access",
        "audit": "people",
        "usage": "reports",
        "price": "prices",
        "events": "reports",
        "subscription": "subscriptions",
        "backup": "backups",
        "restore": "backups",
    },
}
_MODULES = {name: module for section in _SECTIONS.values() for name, module in section.items()}

FAILURE, WRONG_USAGE, TIMED_OUT, INTERRUPTED = 1, 2, 124, 130


class _Root(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        """The commands' names, without loading them."""
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        """Load a command's module, or fail and suggest the closest name."""
        if cmd_name not in _MODULES:
            import difflib

            close = difflib.get_close_matches(cmd_name, _MODULES, n=1)
            ctx.fail(f"No such command {cmd_name!r}." + "".join(f" Did you mean {name!r}?" for name in close))
        module = importlib.import_module(f"taskyard.cli.commands.{_MODULES[cmd_name]}")
        command: click.Command = getattr(module, cmd_name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Write the commands into the help, in sections."""
        for title, names in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(name.ljust(10), self.get_command(ctx, name).get_short_help_str(80)) for name in names]
                )


@click.group(
    cls=_Root,
    params=common_options(),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="taskyard", message="%(prog)s %(version)s")
def taskyard() -> None:
    """Hand work to AI coding tools on your own machines.

    Start with `taskyard up`. Then, in another terminal: taskyard run "fix the failing test" --repo .
    """


def _fail(sentence: str, code: int) -> int:
    terminal.say(("Error: ", "bold red"), sentence, stderr=True)
    return code


def run(arguments: list[str]) -> int:
    """Run the command that the arguments name, and turn any error into one sentence and an exit code."""
    readable = [os.fsencode(argument).decode(errors="replace") for argument in arguments]
    try:
        return int(taskyard.main(readable, "taskyard", standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message(), err=True)
        return WRONG_USAGE
    except click.UsageError as error:
        problem = error.format_message().rstrip(".")
        command = error.ctx.command_path if error.ctx else "taskyard"
        return _fail(problem if "?" in problem[-2:] else f"{problem}; see `{command} --help`.", WRONG_USAGE)
    except click.Abort:
        return INTERRUPTED
    except InvalidArgument as error:
        return _fail(error.message, WRONG_USAGE)
    except TaskyardError as error:
        return _fail(error.message, TIMED_OUT if error.reason == WAIT_TIMEOUT else FAILURE)
    except OSError as error:
        return _fail(f"Cannot use {error.filename or 'a file'}: {error.strerror}.", FAILURE)
