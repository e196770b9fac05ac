"""The bytes of checkpoints' parts.

An upload has chunks only for the bytes that were sent. If it has a recipe for a part, the other bytes are
stretches of another of its parts, or of the same part of its parent. That is an earlier upload of its line,
which may have a parent in turn.
"""

import bisect
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import accumulate

from sqlalchemy import func, select

from taskyard.core import limits
from taskyard.core.errors import DataLoss, InvalidArgument
from taskyard.internal.v1.records_pb2 import Upload
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue.tables import UPLOADS, chunks
from taskyard.v1.work_pb2 import Checkpoint, CheckpointPart, PartRecipe, Reuse

_CORRUPT = "CHECKPOINT_CORRUPT"


@dataclass(frozen=True)
class Span:
    """A run of the bytes that one upload was sent for a part."""

    upload_id: str
    part: str
    start: int
    size: int


def check_reuse(reuse: Reuse, checkpoint: Checkpoint, parent: Checkpoint) -> None:
    """Refuse recipes that would not give parts of the stated sizes from the bytes that there are."""
    sizes, available = ({part.name: part.size for part in each.parts} for each in (checkpoint, parent))
    borrowers = {recipe.name for recipe in reuse.parts if recipe.source_part}
    sources = {name: size for name, size in sizes.items() if name not in borrowers}
    for recipe in reuse.parts:
        end = sources.get(recipe.source_part, 0) if recipe.source_part else available.get(recipe.name, 0)
        fits = all(
            each.size > 0 and (not each.HasField("offset") or 0 <= each.offset <= end - each.size)
            for each in recipe.stretches
        )
        if not fits or sum(each.size for each in recipe.stretches) != sizes.pop(recipe.name, None):
            raise InvalidArgument(f"reuse: the stretches of {recipe.name[:200]!r} do not make up that part.")


def as_sent(part: CheckpointPart, reuse: Reuse) -> CheckpointPart:
    """The size and the digest of the bytes that are sent for a part."""
    if not (recipe := _recipe(reuse, part.name)):
        return part
    size = sum(each.size for each in recipe.stretches if not each.HasField("offset"))
    return CheckpointPart(name=part.name, size=size, sha256=recipe.sent_sha256)


def chunk_row(upload_id: str, part: str, number: int, data: bytes) -> dict[str, object]:
    """The row that stores a chunk. Diffs are compressed, as the other parts are already."""
    row: dict[str, object] = {"upload_id": upload_id, "part": part, "number": number, "data": data}
    return row | {"data": zlib.compress(data), "inflated_size": len(data)} if part.endswith(".diff") else row


def size_of(upload: Upload, part: str) -> int:
    """The length of a part, or 0 if the checkpoint has none of that name."""
    return next((each.size for each in upload.checkpoint.parts if each.name == part), 0)


def locate(tx: Tx, upload: Upload, part: str, start: int, end: int) -> list[Span]:
    """Where these bytes of a part are stored, in their order."""
    found: dict[int, Span] = {}
    wanted = [(start, start, end - start)] if start < end else []  # Its place in the answer, offset and size.
    while wanted:
        if not (recipe := _recipe(upload.reuse, part)):
            found |= {place: Span(upload.id, part, offset, size) for place, offset, size in wanted}
            break
        sizes = [each.size for each in recipe.stretches]
        origins = [each.offset if each.HasField("offset") else None for each in recipe.stretches]
        starts = [0, *accumulate(sizes)]
        sent_starts = [0, *accumulate(s if o is None else 0 for s, o in zip(sizes, origins, strict=True))]
        inherited = []
        for place, offset, size in wanted:
            for index, skipped, taken in _overlaps(starts, offset, size):
                if (origin := origins[index]) is None:
                    found[place] = Span(upload.id, part, sent_starts[index] + skipped, taken)
                else:
                    inherited.append((place, origin + skipped, taken))
                place += taken
        wanted = inherited
        if recipe.source_part:
            part = recipe.source_part
        elif wanted:
            upload = tx[UPLOADS][upload.parent_id]
    return [found[place] for place in sorted(found)]


def pages(spans: Iterable[Span]) -> Iterator[list[Span]]:
    """Cut and group spans so that each group is at most one message's worth of bytes."""
    page: list[Span] = []
    room = limits.CHUNK_BYTES
    for span in spans:
        start, end = span.start, span.start + span.size
        while size := min(end - start, room):
            page.append(replace(span, start=start, size=size))
            start, room = start + size, room - size
            if not room:
                yield page
                page, room = [], limits.CHUNK_BYTES
    if page:
        yield page


def read(tx: Tx, spans: Iterable[Span]) -> bytes:
    """The bytes of these spans."""
    c, pieces = chunks.c, []
    starts: dict[tuple[str, str], list[int]] = {}
    latest, data = ("", "", 0), b""
    for span in spans:
        key, of_part = (span.upload_id, span.part), (c.upload_id == span.upload_id, c.part == span.part)
        if key not in starts:
            sizes = select(func.coalesce(c.inflated_size, func.length(c.data))).where(*of_part)
            starts[key] = [0, *accumulate(tx.connection.scalars(sizes.order_by(c.number)))]
        if span.start + span.size > starts[key][-1]:
            raise DataLoss(f"The store has lost some of the part {span.part!r}.", _CORRUPT)
        for number, skipped, taken in _overlaps(starts[key], span.start, span.size):
            if latest != (*key, number):
                query = select(c.data, c.inflated_size).where(*of_part, c.number == number)
                latest, data = (*key, number), _inflated(span.part, *tx.connection.execute(query).one())
            pieces.append(data[skipped : skipped + taken])
    return b"".join(pieces)


def _recipe(reuse: Reuse, part: str) -> PartRecipe | None:
    return next((recipe for recipe in reuse.parts if recipe.name == part), None)


def _overlaps(starts: list[int], offset: int, size: int) -> Iterator[tuple[int, int, int]]:
    """For each piece that a range overlaps: its index, and how many of its bytes are skipped and taken.

    `starts` has the offset at which each piece begins, and last the one at which they end.
    """
    index = bisect.bisect_right(starts, offset) - 1
    while size:
        taken = min(size, starts[index + 1] - offset)
        yield index, offset - starts[index], taken
        index, offset, size = index + 1, offset + taken, size - taken


def _inflated(part: str, data: bytes, inflated_size: int | None) -> bytes:
    try:
        return bytes(data) if inflated_size is None else zlib.decompress(data)
    except zlib.error as error:
        raise DataLoss(f"The stored part {part!r} is damaged.", _CORRUPT) from error
