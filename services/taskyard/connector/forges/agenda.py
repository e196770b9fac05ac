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

    def __contains__(self, job: Job) -> bool:
        return job in self._due

    def add(self, job: Job, after: float = 0) -> None:
        """Have a job done in `after` seconds, unless it is due sooner already."""
        self._due[job] = min(time.monotonic() + after, self._due.get(job, float("inf")))

    def hurry(self, job: Job) -> None:
        """Have a job done before all those that are merely due, since something is known to be new."""
        self._due[job] = min(time.monotonic() - 86_400, self._due.get(job, float("inf")))

    def take(self) -> Job | None:
        """Remove and return the job that has been due for longest, if any is due."""
        if self.seconds_to_next() > 0:
            return None
        del self._due[job := min(self._due, key=self._due.__getitem__)]
        return job

    def seconds_to_next(self) -> float:
        """How long there is nothing to do."""
        return max(min(self._due.values(), default=float("inf")) - time.monotonic(), 0)

    def jobs(self) -> list[Job]:
        """All that are on it."""
        return list(self._due)
