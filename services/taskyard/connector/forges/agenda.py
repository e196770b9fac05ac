"""What a forge's worker has to look at, and when."""

import time
from typing import NamedTuple


class Job(NamedTuple):
    """One thing to look at. `key` is a ticket's key for `ticket`, and an issue's ID for `link`."""

    kind: str
    repository: str
    key: str = ""


class Agenda:
    """Jobs by the time that they fall due. A job is on it at most once."""

    def __init__(self) -> None:
        self._due: dict[Job, float] = {}
        self._hurried: dict[Job, None] = {}  # These are in the order of their arrival.
        self._last_was_hurried = False

    def add(self, job: Job, after: float = 0) -> None:
        """Have a job done in `after` seconds, unless it is due sooner already."""
        self._due[job] = min(time.monotonic() + after, self._due.get(job, float("inf")))

    def hurry(self, job: Job) -> None:
        """Have a job done before those that are merely due, since something is known to be new."""
        self.add(job)
        self._hurried[job] = None

    def take(self) -> Job | None:
        """Remove and return the next job, if any is due.

        Every other turn goes to the job that has been due for longest, so that constant news starves nothing.
        """
        if self.seconds_to_next() > 0:
            return None
        self._last_was_hurried = bool(self._hurried) and not self._last_was_hurried
        job = (
            next(iter(self._hurried)) if self._last_was_hurried else min(self._due, key=self._due.__getitem__)
        )
        del self._due[job]
        self._hurried.pop(job, None)
        return job

    def seconds_to_next(self) -> float:
        """How long there is nothing to do."""
        return max(min(self._due.values(), default=float("inf")) - time.monotonic(), 0)

    def jobs(self) -> list[Job]:
        """All that are on it."""
        return list(self._due)
