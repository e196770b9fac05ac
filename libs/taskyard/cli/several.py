"""Commands that take several issues, and act on each in turn."""

import functools
import re
from collections.abc import Callable
from typing import Any

import click

from taskyard.cli import terminal, views
from taskyard.cli.invocation import common
from taskyard.core import errors

_NUMBER_OR_ID = re.compile(r"#?[0-9]+|[0-9a-fA-F]{32}")
# These concern one issue. Any other error, such as a refused token, would only repeat itself.
_ABOUT_ONE = (errors.NotFound, errors.FailedPrecondition, errors.Aborted, errors.InvalidArgument)


def each_issue(act: Callable[..., int | None]) -> Any:
    """Give a command the argument `ISSUE...`, and call it with each one.

    A refusal for one issue does not keep the others from their turn, but the command then exits with 1.
    With `--json`, one issue gives its own result and several give a list.
    """

    @functools.wraps(act)
    def for_each(keys: tuple[str, ...], **given: Any) -> int | None:
        if len(keys) == 1:
            return act(keys[0], **given)
        if odd := [key for key in keys if not _NUMBER_OR_ID.fullmatch(key)]:
            raise click.UsageError(f"{odd[0]!r} is not an issue's number; put text with spaces in quotes.")
        meta, code = click.get_current_context().meta, 0
        meta["results"] = []
        try:
            for key in dict.fromkeys(keys):
                try:
                    code = max(code, act(key, **given) or 0)
                except _ABOUT_ONE as error:
                    terminal.say((f"Issue {key}: ", "bold red"), error.message, stderr=True)
                    code = 1
        finally:
            results = meta.pop("results")
            if common("json"):
                views.print_json(results)
        return code

    return click.argument("keys", metavar="ISSUE...", nargs=-1, required=True)(for_each)
