"""When the next message to people may go out. Whatever happens until then is merged into it."""

from collections import deque
from datetime import timedelta

# One change often makes several items, in commits that follow one another closely.
_GATHER_SECONDS = 0.4
_MESSAGES_PER_WINDOW = 3


class Pace:
    """Lets a few messages through promptly, and then one whenever the window has room again."""

    def __init__(self, window: timedelta) -> None:
        self._window = window.total_seconds()
        self._sent: deque[float] = deque(maxlen=_MESSAGES_PER_WINDOW)

    def seconds_to_wait(self, now: float) -> float:
        """How long something that is ready at this moment must wait."""
        is_full = len(self._sent) == _MESSAGES_PER_WINDOW
        return max(_GATHER_SECONDS, self._sent[0] + self._window - now if is_full else 0)

    def sent(self, now: float) -> None:
        """Count a message that went out at this moment."""
        self._sent.append(now)
