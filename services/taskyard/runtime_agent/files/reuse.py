"""Sending only what is new of a checkpoint.

A checkpoint's parts hold the whole line, so each repeats most of the one before. The runtime keeps the
parts of an earlier checkpoint, and tells the store which stretches of bytes it has there already.
Whoever downloads a part gets it whole, and need not know of this.
"""

import hashlib
import re
import zlib
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

from taskyard.core import limits
from taskyard.v1.work_pb2 import Checkpoint, CheckpointPart, PartRecipe, Reuse, Stretch

_SMALLEST_BLOCK_BYTES = 512
_MOST_BLOCKS = 16_384  # Larger files are cut into larger blocks, which bounds the memory.
_LONGEST_LINE_BYTES = 4096
# A checkpoint that reuses another keeps all of that one stored, so it must gain enough by it.
_LEAST_REUSED_SHARE = 0.25
_NEXT_FILE = b"diff --git "


class KeptParts:
    """The parts of a stored checkpoint, as files that are named by their digests."""

    def __init__(self, folder: Path, checkpoint: Checkpoint | None = None) -> None:
        self.folder = folder
        self.checkpoint = checkpoint or Checkpoint()

    def place_of(self, name: str) -> Path | None:
        """Where the checkpoint's part of this name belongs, if it has one."""
        digest = next((part.sha256 for part in self.checkpoint.parts if part.name == name), "")
        return self.folder / digest if re.fullmatch("[0-9a-f]{64}", digest) else None

    def get(self, name: str) -> Path | None:
        """The file with the checkpoint's part of this name, if it is here and whole."""
        if not (path := self.place_of(name)) or not path.exists():
            return None
        with path.open("rb") as file:
            return path if hashlib.file_digest(file, "sha256").hexdigest() == path.name else None

    def replace(self, checkpoint: Checkpoint, packed: Path) -> None:
        """Keep the parts of a checkpoint that was just stored, in place of the earlier ones."""
        self.folder.mkdir(mode=0o700, exist_ok=True)
        for path in list(self.folder.iterdir()):
            path.unlink()
        for part in checkpoint.parts:
            (packed / part.name).replace(self.folder / part.sha256)


def plan(checkpoint: Checkpoint, packed: Path, kept: KeptParts, sources: Mapping[str, str]) -> Reuse | None:
    """How the store can build the parts in `packed` from bytes that it has, if that is worth doing.

    `sources` names, for some parts, another in `packed` that they mostly repeat. The rest reuse `kept`.
    """
    within, from_kept = [], []
    for part in checkpoint.parts:
        if source := sources.get(part.name):
            within.append(_recipe(packed, part, packed / source, source))
        elif earlier := kept.get(part.name):
            from_kept.append(_recipe(packed, part, earlier))
    whole = sum(part.size for part in checkpoint.parts if part.name not in sources)
    reuse = Reuse(parts=filter(_reused_bytes, within))
    if sum(map(_reused_bytes, from_kept)) > _LEAST_REUSED_SHARE * whole:
        reuse.checkpoint_id = kept.checkpoint.id
        reuse.parts.extend(filter(_reused_bytes, from_kept))
    return reuse if reuse.parts and reuse.ByteSize() <= limits.WORK_BYTES else None


def _recipe(packed: Path, part: CheckpointPart, source: Path, source_part: str = "") -> PartRecipe:
    stretches = _stretches(source, packed / part.name)
    recipe, digest = (
        PartRecipe(name=part.name, stretches=stretches, source_part=source_part),
        hashlib.sha256(),
    )
    for data in bytes_to_send(packed, part, recipe):
        digest.update(data)
    recipe.sent_sha256 = digest.hexdigest()
    return recipe


def _reused_bytes(recipe: PartRecipe) -> int:
    return sum(each.size for each in recipe.stretches if each.HasField("offset"))


def bytes_to_send(packed: Path, part: CheckpointPart, recipe: PartRecipe | None) -> Iterator[bytes]:
    """The bytes of a part that the store lacks, in chunks: all of them, if the part has no recipe."""
    chunk, position = b"", 0
    with (packed / part.name).open("rb") as file:
        for stretch in recipe.stretches if recipe else [Stretch(size=part.size)]:
            file.seek(position)
            position += stretch.size
            while not stretch.HasField("offset") and (
                data := file.read(min(position - file.tell(), limits.CHUNK_BYTES - len(chunk)))
            ):
                chunk += data
                if len(chunk) == limits.CHUNK_BYTES:
                    yield chunk
                    chunk = b""
    if chunk:
        yield chunk


def _stretches(earlier: Path, later: Path) -> list[Stretch]:
    """Describe the later file as stretches of the earlier one and stretches that are new."""
    usual_size = max(_SMALLEST_BLOCK_BYTES, max(p.stat().st_size for p in (earlier, later)) // _MOST_BLOCKS)
    digests = {offset: digest for offset, _, digest in _blocks(earlier, usual_size)}
    offsets = {digest: offset for offset, digest in digests.items()}
    stretches: list[Stretch] = []
    # This is the offset that would extend the last stretch. None extends a stretch of new bytes.
    following: int | None = -1
    for _, size, digest in _blocks(later, usual_size):
        offset = (
            following if following is not None and digests.get(following) == digest else offsets.get(digest)
        )
        if offset == following:
            stretches[-1].size += size
        else:
            stretches.append(Stretch(size=size, offset=offset))
        following = None if offset is None else offset + size
    return stretches


def _blocks(path: Path, usual_size: int) -> Iterator[tuple[int, int, bytes]]:
    """Cut a file into blocks, and give the offset, size and digest of each.

    A block ends after a line whose own bytes say so. An insertion therefore changes only the blocks that it
    touches. Compressed data has a newline in every 256 bytes or so, so that works for it too. In a diff,
    each file begins a block.
    """
    offset, block = 0, bytearray()
    with path.open("rb") as file:
        for line in iter(partial(file.readline, _LONGEST_LINE_BYTES), b""):
            if block and line.startswith(_NEXT_FILE):
                yield offset, len(block), hashlib.sha256(block).digest()
                offset, block = offset + len(block), bytearray()
            block += line
            if zlib.crc32(line) % usual_size < len(line) or len(block) > 16 * usual_size:
                yield offset, len(block), hashlib.sha256(block).digest()
                offset, block = offset + len(block), bytearray()
    if block:
        yield offset, len(block), hashlib.sha256(block).digest()
