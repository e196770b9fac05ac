"""What the disk remembers of an attempt: that it was accepted, its reports, and how it ended."""

import asyncio
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote, unquote

from taskyard.runtime_agent.system.removal import remove_tree
from taskyard.runtime_agent.system.storage import sync_folder, write_durably
from taskyard.v1.common_pb2 import AttemptRef
from taskyard.v1.runtime_stream_pb2 import Finished


class Journal:
    """A folder named after the attempt. Neither its prompt nor its token is written down."""

    def __init__(self, root: Path, attempt: AttemptRef) -> None:
        self.attempt = attempt
        self.path = root / f"{quote(attempt.task_id, safe='')}.{attempt.number}"
        self.reports = self.path / "reports"
        self._outcome = self.path / "outcome"

    @classmethod
    def all_in(cls, root: Path) -> Iterator["Journal"]:
        """The journals that lie in that folder."""
        for path in sorted(root.iterdir()):
            task_id, _, number = path.name.rpartition(".")
            if task_id and number.isdecimal() and path.is_dir():
                yield cls(root, AttemptRef(task_id=unquote(task_id), number=int(number)))

    async def begin(self) -> None:
        """Record on disk that the attempt was accepted. No program may start before this."""
        self.path.mkdir(exist_ok=True)
        self.path.chmod(0o711)  # The tools' user must reach its scratch folders, which lie within.
        await asyncio.to_thread(sync_folder, self.path.parent)

    async def keep_outcome(self, finished: Finished) -> None:
        """Write the last report down, so that a restart can still send it."""
        await asyncio.to_thread(write_durably, self._outcome, finished.SerializeToString())

    def has_outcome(self) -> bool:
        """Whether `keep_outcome` has written something, be it readable or not."""
        return self._outcome.exists()

    def outcome(self) -> Finished | None:
        """What `keep_outcome` wrote, if it has."""
        return Finished.FromString(self._outcome.read_bytes()) if self.has_outcome() else None

    def remove(self) -> None:
        """Delete the journal, once the store has committed its last report."""
        remove_tree(self.path)
