"""Errors that reach users: a standard code, a stable reason and one sentence."""

from typing import ClassVar


class TaskyardError(Exception):
    """The base of all errors that reach users. `code` is the name of a gRPC status code."""

    code: ClassVar[str] = "INTERNAL"

    def __init__(self, message: str, reason: str = "", *, retry_after: float = 0) -> None:
        super().__init__(message)
        self.message = message
        self.reason = reason or self.code
        self.retry_after = retry_after  # For a rate limit, the seconds to wait.


class InvalidArgument(TaskyardError):
    """The request is wrong, whatever the state of the records."""

    code = "INVALID_ARGUMENT"


class NotFound(TaskyardError):
    """A record that the request names does not exist."""

    code = "NOT_FOUND"


class AlreadyExists(TaskyardError):
    """A name is taken."""

    code = "ALREADY_EXISTS"


class FailedPrecondition(TaskyardError):
    """The present state of a record does not allow the request."""

    code = "FAILED_PRECONDITION"


class Aborted(TaskyardError):
    """The request rests on something that has changed since; read it again."""

    code = "ABORTED"


class OutOfRange(TaskyardError):
    """A cursor points at something that is no longer kept."""

    code = "OUT_OF_RANGE"


class Unauthenticated(TaskyardError):
    """The token is missing, unknown or expired."""

    code = "UNAUTHENTICATED"


class PermissionDenied(TaskyardError):
    """The token does not allow the request."""

    code = "PERMISSION_DENIED"


class ResourceExhausted(TaskyardError):
    """A limit of size or rate has been reached."""

    code = "RESOURCE_EXHAUSTED"


class Unavailable(TaskyardError):
    """A service or the database cannot be reached; trying again may help."""

    code = "UNAVAILABLE"


class DeadlineExceeded(TaskyardError):
    """The answer did not come in time."""

    code = "DEADLINE_EXCEEDED"


class Cancelled(TaskyardError):
    """The caller gave up the call."""

    code = "CANCELLED"


class Unimplemented(TaskyardError):
    """The server does not know the call, as when it is an older release."""

    code = "UNIMPLEMENTED"


class DataLoss(TaskyardError):
    """Stored or transferred data is damaged."""

    code = "DATA_LOSS"


def error_for(code: str, message: str, reason: str = "") -> TaskyardError:
    """Rebuild an error that crossed the wire."""
    kind = next((kind for kind in TaskyardError.__subclasses__() if kind.code == code), TaskyardError)
    return kind(message, reason or code)
