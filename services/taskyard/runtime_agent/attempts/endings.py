"""The ways in which an attempt ends, as the start of its last report."""

from taskyard.v1 import runtime_stream_pb2 as stream
from taskyard.v1 import task_pb2 as task


def failed(reason: task.FailureReason.ValueType, message: str) -> stream.Finished:
    return stream.Finished(outcome=stream.OUTCOME_FAILED, failure_reason=reason, message=message)


def agent_error(cause: task.FailureCause.ValueType, message: str) -> stream.Finished:
    finished = failed(task.FAILURE_REASON_AGENT_ERROR, message)
    finished.failure_cause = cause
    return finished


def lost(message: str) -> stream.Finished:
    return failed(task.FAILURE_REASON_RUNTIME_RECOVERY, message)


def released(message: str) -> stream.Finished:
    return stream.Finished(outcome=stream.OUTCOME_RELEASED, message=message)


def stopped(message: str) -> stream.Finished:
    return stream.Finished(outcome=stream.OUTCOME_STOPPED, message=message)
