"""Errors that reach users: a standard code, a stable reason and one sentence."""

from typing import ClassVar


class TaskyardError(Exception):
    """The base of them all. `code` is the name of a gRPC status code."""

    code: ClassVar[str] = "INTERNAL"

    def __init__(self, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.reason = reason or self.code


class InvalidArgument(TaskyardError):
    code = "INVALID_ARGUMENT"


class NotFound(TaskyardError):
    code = "NOT_FOUND"


class AlreadyExists(TaskyardError):
    code = "ALREADY_EXISTS"


class FailedPrecondition(TaskyardError):
    code = "FAILED_PRECONDITION"


class Aborted(TaskyardError):
    code = "ABORTED"


class OutOfRange(TaskyardError):
    code = "OUT_OF_RANGE"


class Unauthenticated(TaskyardError):
    code = "UNAUTHENTICATED"


class PermissionDenied(TaskyardError):
    code = "PERMISSION_DENIED"


class ResourceExhausted(TaskyardError):
    code = "RESOURCE_EXHAUSTED"


class Unavailable(TaskyardError):
    code = "UNAVAILABLE"


class DeadlineExceeded(TaskyardError):
    code = "DEADLINE_EXCEEDED"


class Cancelled(TaskyardError):
    code = "CANCELLED"


class Unimplemented(TaskyardError):
    code = "UNIMPLEMENTED"


class DataLoss(TaskyardError):
    code = "DATA_LOSS"


def error_for(code: str, message: str, reason: str = "") -> TaskyardError:
    """Rebuild an error that crossed the wire."""
    kind = next((kind for kind in TaskyardError.__subclasses__() if kind.code == code), TaskyardError)
    return kind(message, reason or code)
