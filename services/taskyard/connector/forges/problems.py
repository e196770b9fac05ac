"""What can go wrong with a forge, each with a stable reason and a remedy."""

from datetime import datetime

from taskyard.core.errors import FailedPrecondition


class Problem(FailedPrecondition):
    """A forge did not do what it was asked. The message gives the cause."""

    word = ""
    remedy = ""
    # Whether it holds up every repository of the forge.
    is_general = False

    def __init__(self, message: str, remedy: str = "") -> None:
        super().__init__(message, self.word)
        self.remedy = remedy or self.remedy


class Unreachable(Problem):
    """The forge gave no answer, or one that is not its API's."""

    word = "UNREACHABLE"
    remedy = "Check the forge's `url`, and that it is up. The connector keeps trying, and then catches up."
    is_general = True


class Broken(Problem):
    """The forge failed on one request, with a status of 500 or more."""

    word = "SERVER_ERROR"
    remedy = "The connector keeps trying. If this lasts, look at the forge's own log or status page."


class BadToken(Problem):
    """The forge does not know the token."""

    word = "BAD_TOKEN"
    remedy = "Make a new token, and put it in the connector's secret that the forge's record names."
    is_general = True


class RateLimited(Problem):
    """The forge takes no more requests for a while."""

    word = "RATE_LIMITED"
    remedy = "Work goes on by itself then. If it recurs, raise `poll_interval` or use an account of its own."
    is_general = True

    def __init__(self, until: datetime) -> None:
        super().__init__(f"The forge's rate limit is reached until {until:%H:%M:%S} UTC.")
        self.until = until


class NoRights(Problem):
    """The token may not do this."""

    word = "NO_RIGHTS"
    remedy = "Give the account write access, and the token rights to code, issues and pull requests."


class Missing(Problem):
    """There is no such thing, or the token may not see it."""

    word = "NOT_FOUND"
    remedy = "If the repository was deleted, delete its record; else correct its `url`, or grant access."


class Moved(Problem):
    """The repository has another name now."""

    word = "MOVED"
    remedy = "Set the repository's `url` to its new address."


class Refused(Problem):
    """The request does not fit the present state of things."""

    word = "REFUSED"
    remedy = "The connector tries again. If this lasts, do that step by hand on the forge."


class Protected(Problem):
    """The forge's rules forbid a merge."""

    word = "PROTECTED"
    remedy = "Meet the branch's rules, allow that account and method to merge, or merge by hand."
