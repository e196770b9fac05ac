"""The ways in which an attempt ends, as the start of its last report."""

from taskyard.v1 import runtime_stream_pb2 as stream
from taskyard.v1 import task_pb2 as task


def failed(reason: task.FailureReason.ValueType, message: str) -> stream.Finished:
    """The attempt failed, which uses up one of the task's attempts."""
    return stream.Finished(outcome=stream.OUTCOME_FAILED, failure_reason=reason, message=message)


def agent_error(cause: task.FailureCause.ValueType, message: str) -> stream.Finished:
    """The attempt failed through its tool, its set-up or its repository."""
    finished = failed(task.FAILURE_REASON_AGENT_ERROR, message)
    finished.failure_cause = cause
    return finished


def lost(message: str) -> stream.Finished:
    """The attempt failed through the runtime, so a retry may well succeed."""
    return failed(task.FAILURE_REASON_RUNTIME_RECOVERY, message)


def released(message: str) -> stream.Finished:
    """The runtime hands the task back, which uses up none of its attempts."""
    return stream.Finished(outcome=stream.OUTCOME_RELEASED, message=message)


def stopped(message: str) -> stream.Finished:
    """The store ended the attempt, and the runtime confirms that its processes are gone."""
    return stream.Finished(outcome=stream.OUTCOME_STOPPED, message=message)
