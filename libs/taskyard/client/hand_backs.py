"""The messages in which a person's work on an issue is uploaded."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

from taskyard.core import limits
from taskyard.v1.takeover_pb2 import UploadHandBackRequest
from taskyard.v1.work_pb2 import Checkpoint


def pieces_of(issue: str, checkpoint: Checkpoint, folder: Path) -> Iterator[UploadHandBackRequest]:
    """The checkpoint's description, with each file of the folder as a part, and then the files' bytes."""
    first, paths = UploadHandBackRequest(issue=issue, checkpoint=checkpoint), sorted(folder.iterdir())
    first.checkpoint.ClearField("parts")
    for path in paths:
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        first.checkpoint.parts.add(name=path.name, size=path.stat().st_size, sha256=digest)
    yield first
    for path in paths:
        with path.open("rb") as file:
            while data := file.read(limits.CHUNK_BYTES):
                yield UploadHandBackRequest(data=data)
