"""The check that an assignee's work must pass, from the settings of the issue and of its repositories."""

import shlex
from collections.abc import Sequence

from taskyard.core import limits
from taskyard.core.errors import InvalidArgument
from taskyard.v1.issue_pb2 import Issue
from taskyard.v1.repository_pb2 import Repository

DEFAULT_FIXES = 3
MOST_FIXES = 100
COMMAND_BYTES = 4 * limits.KIB


def validate(owner: Issue | Repository) -> None:
    """Refuse a `check` that is too long, or a `max_fixes` that is out of range."""
    if len(owner.check.encode()) > COMMAND_BYTES:
        raise InvalidArgument(f"check: keep it to {COMMAND_BYTES:,} bytes, and put the rest in a script.")
    if not 0 <= owner.max_fixes <= MOST_FIXES:
        raise InvalidArgument(f"max_fixes: it must be from 0 to {MOST_FIXES}.")


def command(issue: Issue, repositories: Sequence[Repository]) -> str:
    """The issue's own check or else, one after another, that of each repository in its own folder."""
    if issue.check or not repositories:
        return issue.check
    if len(repositories) == 1:
        return repositories[0].check
    # Each check has lines of its own, so that a comment at its end cannot swallow the bracket.
    return " && ".join(
        f"(cd {shlex.quote(each.name)} || exit\n{each.check}\n)"
        for each in repositories
        if each.check.strip()
    )


def max_fixes(issue: Issue, repositories: Sequence[Repository]) -> int:
    """How often a failing check goes back to the agent: as the issue says, or its most patient repository."""
    if issue.HasField("max_fixes"):
        return issue.max_fixes
    return max((each.max_fixes for each in repositories if each.HasField("max_fixes")), default=DEFAULT_FIXES)
