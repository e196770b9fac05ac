"""The ways in which files can let an attempt down. Each carries one sentence."""

from taskyard.v1.task_pb2 import FAILURE_CAUSE_REPOSITORY, FailureCause


class FilesError(Exception):
    """The task's own trouble: fail the attempt with `agent_error` and this cause."""

    def __init__(self, message: str, cause: FailureCause.ValueType = FAILURE_CAUSE_REPOSITORY) -> None:
        super().__init__(message)
        self.cause = cause


class DiskFault(Exception):
    """The machine's trouble: release the attempt, for another runtime may do better."""


class NotSaved(Exception):
    """The files stay on this runtime: report `Unsaved`, and carry on."""
