"""The ways in which files can let an attempt down. Each carries one sentence."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from taskyard.v1.task_pb2 import FAILURE_CAUSE_REPOSITORY, FailureCause

DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EIO)


class FilesError(Exception):
    """The task's own trouble: fail the attempt with `agent_error` and this cause."""

    def __init__(self, message: str, cause: FailureCause.ValueType = FAILURE_CAUSE_REPOSITORY) -> None:
        super().__init__(message)
        self.cause = cause


class BaseGone(FilesError):
    """The repository no longer has the commit that some work builds on."""


class DiskFault(Exception):
    """The machine's trouble: release the attempt, for another runtime may do better."""


class NotSaved(Exception):
    """The files stay on this runtime: report `Unsaved`, and carry on."""

    def __init__(self, why: str) -> None:
        super().__init__(f"This work can only continue on its present runtime: {why.rstrip('.')}.")


class ProgramFailed(Exception):
    """Git or a helper failed. It holds the program's own words, and stays inside this package."""


class ProgramTimedOut(ProgramFailed):
    """The program was ended at a limit of time, so its failure is no answer to what it was asked."""


@contextmanager
def trying_to(action: str) -> Iterator[None]:
    """Turn a program's or the disk's failure into a sentence that starts with what was tried.

    Any other OSError passes, and costs an attempt: it may follow the task to every machine.
    """
    try:
        yield
    except (ProgramFailed, PermissionError) as error:  # A tool can make its own files unreadable.
        raise FilesError(f"Cannot {action}: {error}.") from error
    except OSError as error:
        if error.errno not in DISK_ERRORS:
            raise
        raise DiskFault(f"Cannot {action}: {error}.") from error
