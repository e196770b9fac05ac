"""A delivery that failed, and when to try it again."""

from taskyard.core.errors import FailedPrecondition

LONGEST_PAUSE_SECONDS = 300
_LONGEST_ASKED_SECONDS = 3600


class DeliveryFailed(FailedPrecondition):
    """The destination did not take a message. `retry_after` is how many seconds it asked us to wait."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


def pause_after(error: Exception, failures_in_a_row: int) -> float:
    """How many seconds to wait: one, doubling up to five minutes, or longer if the destination asked."""
    asked = min(error.retry_after, _LONGEST_ASKED_SECONDS) if isinstance(error, DeliveryFailed) else 0
    return max(asked, min(2.0 ** min(failures_in_a_row - 1, 20), LONGEST_PAUSE_SECONDS))
