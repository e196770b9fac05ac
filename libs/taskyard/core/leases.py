"""The one margin that separates a runtime's heartbeat, the freeze of its tools and the verdict on it.

    heartbeat      next one due                              tools freeze      verdict
        |--------------|------ margin ------|------ margin ------|------ margin ------|
        |<------------------------------- offline window ---------------------------->|

All spans are in microseconds.
"""

from dataclasses import dataclass
from typing import Protocol, Self

from google.protobuf.duration_pb2 import Duration

from taskyard.core import times


class _Stated(Protocol):
    """A message that states a window, such as a runtime's welcome."""

    @property
    def heartbeat_interval(self) -> Duration: ...
    @property
    def offline_after(self) -> Duration: ...


@dataclass(frozen=True)
class Window:
    """How often a runtime beats, the silence that makes it offline, and the spans that follow."""

    heartbeat_interval: int
    offline_after: int

    @classmethod
    def of(cls, stated: _Stated) -> Self:
        """Read the window that a message states."""
        return cls(times.micros(stated.heartbeat_interval), times.micros(stated.offline_after))

    @property
    def margin(self) -> int:
        """A third of the time that the window leaves after a heartbeat is due.

        It is also how long a scheduler waits for the store before it sends its runtimes elsewhere.
        """
        return (self.offline_after - self.heartbeat_interval) // 3

    @property
    def lease(self) -> int:
        """How long tools may run after a heartbeat was sent, which leaves a margin for freezing them."""
        return self.offline_after - self.margin

    @property
    def longest_silence(self) -> int:
        """How long a runtime waits to hear from its scheduler, which leaves a margin for finding another."""
        return self.heartbeat_interval + self.margin

    @property
    def longest_stall(self) -> int:
        """The longest stall of the services that cannot make a beating runtime look silent."""
        return 2 * self.margin

    @property
    def longest_step(self) -> int:
        """The longest jump of the database's clock that leaves time to freeze tools before a verdict."""
        return self.margin // 2

    @property
    def tick_interval(self) -> int:
        """How often a scheduler asks the store for the time, so that it would notice a longer stall."""
        return self.margin // 2
