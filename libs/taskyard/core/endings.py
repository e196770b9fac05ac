"""What a live attempt's last report amounts to. The store's `reports.py` carries out each ending."""

from enum import Enum, auto

from taskyard.v1 import runtime_stream_pb2 as pb
from taskyard.v1 import task_pb2


class Ending(Enum):
    """The ways in which a runtime can end a live attempt."""

    COMPLETED = auto()
    CHECK_FAILED = auto()
    CAPPED = auto()  # It failed, and a cap has been reached, as when a tool enforces that cap itself.
    RELEASED = auto()
    DECLINED = auto()
    ABANDONED = auto()  # The runtime stopped it, though nobody had asked for that.
    FAILED = auto()


# Each outcome has one question that settles its ending. Its entry gives the ending for no, and for yes.
_ENDINGS = {
    pb.OUTCOME_COMPLETED: (Ending.CHECK_FAILED, Ending.COMPLETED),  # Did it pass its check, if it has one?
    pb.OUTCOME_FAILED: (Ending.FAILED, Ending.CAPPED),  # Has a cap been reached?
    pb.OUTCOME_RELEASED: (Ending.DECLINED, Ending.RELEASED),  # Is its runtime shutting down?
    pb.OUTCOME_STOPPED: (Ending.ABANDONED, Ending.ABANDONED),
}


def of(finished: pb.Finished, *, passed: bool, capped: bool, draining: bool) -> Ending:
    """The ending of a live attempt that reports this. An outcome that we do not know is a failure."""
    outcome = finished.outcome
    if outcome != pb.OUTCOME_COMPLETED and finished.failure_reason == task_pb2.FAILURE_REASON_CHECK_FAILED:
        return Ending.CHECK_FAILED
    answers = {pb.OUTCOME_COMPLETED: passed, pb.OUTCOME_FAILED: capped, pb.OUTCOME_RELEASED: draining}
    return _ENDINGS.get(outcome, (Ending.FAILED, Ending.FAILED))[answers.get(outcome, False)]
