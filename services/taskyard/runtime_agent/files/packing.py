"""Writing a checkpoint to disk: a folder with a file for each part, and last of all its description."""

import asyncio
import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

from taskyard.checkpoints import sessions
from taskyard.core import limits, patches
from taskyard.core.text import format_size
from taskyard.runtime_agent.files import (
    bases,
    bundles,
    changes,
    extended_bundles,
    lfs,
    lfs_remotes,
    reuse,
    shares,
)
from taskyard.runtime_agent.files.checkout import Checkout
from taskyard.runtime_agent.files.clones import Clones
from taskyard.runtime_agent.files.errors import NotSaved
from taskyard.runtime_agent.files.programs import Sink
from taskyard.v1.work_pb2 import Checkpoint, DiffSummary, FileChange, RepositoryWork, Work

DESCRIPTION = "checkpoint.pb"
REUSE = "reuse.pb"


class _Full(Exception):
    """A part has reached the size that it may have."""


class _Span(NamedTuple):
    """The changes between two commits of a checkout, and what its paths begin with in the patch."""

    checkout: Checkout
    old: str
    new: str
    files: Sequence[FileChange]
    prefix: str


async def pack(
    folder: Path,
    checkpoint: Checkpoint,
    checkouts: Sequence[Checkout],
    session: sessions.SessionFiles | None,
    max_bytes: int,
    clones: Clones,
    kept: reuse.KeptParts,
) -> None:
    """Write the parts of `checkpoint.work`, and list them in `checkpoint`."""
    folder.mkdir(mode=0o700)
    pairs = list(zip(checkouts, checkpoint.work.repositories, strict=True))
    room = max_bytes

    async def add(name: str) -> None:
        nonlocal room
        size, digest = await asyncio.to_thread(_measure, folder / name)
        checkpoint.parts.add(name=name, size=size, sha256=digest)
        if (room := room - size) < 0:
            raise _Full

    try:
        everything = [each for pair in pairs for each in shares.with_submodules(*pair)]
        for checkout, work in everything:
            tip, stem = shares.tip_of(work), _part_stem(checkout)
            if tip == checkout.base and (not checkout.parent or work.start_commit in ("", tip)):
                continue
            work.bundle_part = f"{stem}.bundle"
            with (folder / work.bundle_part).open("wb") as file:
                await _write_bundle(checkout, work, kept, _up_to(room, file))
            await add(work.bundle_part)
            if checkout.state.url and (pointers := await lfs.added(checkout, tip, work.base_commit)):
                work.lfs_part = f"{stem}.lfs"
                places = lfs_remotes.readable_by(checkout, clones.of(checkout.state.url))
                await asyncio.to_thread(lfs.pack, pointers, places, folder / work.lfs_part, room)
                await add(work.lfs_part)
        if session:
            checkpoint.provider, checkpoint.session_id = session.provider, session.session_id
            await asyncio.to_thread(session.pack, folder / sessions.PART)
            await add(sessions.PART)
        # Diffs give way, so that they never cost a checkpoint whose files fit.
        share = room // 2
        for since_base in (False, True):
            for name in await _write_changes(folder, checkpoint.work, checkouts, since_base, share):
                await add(name)
    except _Full:
        raise NotSaved(f"its checkpoint would be larger than the limit of {format_size(max_bytes)}") from None


async def seal(folder: Path, checkpoint: Checkpoint, reusable: reuse.KeptParts) -> None:
    """Note which of the packed bytes need not be sent, and write the description."""
    alike = {patches.PATCH_PARTS[False]: patches.PATCH_PARTS[True]}
    if plan := await asyncio.to_thread(reuse.plan, checkpoint, folder, reusable, alike):
        (folder / REUSE).write_bytes(plan.SerializeToString())
    (folder / DESCRIPTION).write_bytes(checkpoint.SerializeToString())


async def _write_bundle(checkout: Checkout, share: RepositoryWork, kept: reuse.KeptParts, sink: Sink) -> None:
    earlier = next(
        (
            each
            for each in shares.all_in(kept.checkpoint.work.repositories)
            if each.bundle_part == share.bundle_part
        ),
        None,
    )
    bundle = await asyncio.to_thread(kept.get, share.bundle_part)
    if earlier and bundle and await extended_bundles.can_extend(checkout.git, earlier, share):
        await extended_bundles.write(checkout.git, earlier, bundle, share, sink)
    else:
        # A rerun needs the start, even if the agent has rewritten it out of the branch.
        await bundles.write(checkout.git, share.base_commit, shares.tip_of(share), sink, share.start_commit)


async def _write_changes(
    folder: Path, work: Work, checkouts: Sequence[Checkout], since_base: bool, room: int
) -> list[str]:
    """Write a patch, and a listing if the summaries leave files out, in `room` bytes. Returns their names."""
    spans: list[_Span] = []
    is_listed = True
    for checkout, share in zip(checkouts, work.repositories, strict=True):
        new = shares.tip_of(share)
        old = (await bases.line_origin(checkout, new))[0] if since_base else await bases.task_origin(checkout)
        summary = share.total_changes if since_base else share.task_changes
        files: Sequence[FileChange] = summary.files
        if summary.files_changed > len(files):
            files, is_listed = await changes.listing(checkout, old, new), False
        spans.append(_Span(checkout, old, new, files, patches.folder_of(work, share)))
    names = [patches.PATCH_PARTS[since_base]]
    if not is_listed:
        everything = [file for span in spans for file in patches.in_folder(span.prefix, span.files)]
        listing = DiffSummary(files=patches.fitting(everything, min(limits.DIFF_BYTES, room // 2)))
        names.append(patches.LISTING_PARTS[since_base])
        room -= (folder / names[1]).write_bytes(listing.SerializeToString())
    with (folder / names[0]).open("wb") as file:
        await _write_patch(file, spans, min(limits.DIFF_BYTES, room))
    return names


async def _write_patch(file: IO[bytes], spans: Sequence[_Span], limit: int) -> None:
    sink = _up_to(limit - patches.CUT_NOTE_BYTES, file)
    with suppress(_Full):
        for span in spans:
            # Git's encoding makes binary content a third longer, and text must keep its share.
            await changes.write_patch(*span, sink, room=limit // 2 // len(spans))
        return
    file.write(f"\n{patches.CUT_NOTE}, at {format_size(limit)}; the branch has all of it.]\n".encode())


def _part_stem(checkout: Checkout) -> str:
    """A submodule's path may be long, and has slashes, so a digest of it stands in a part's name."""
    digest = hashlib.sha256(os.fsencode(checkout.name)).hexdigest()[:12]
    return f"submodule+{digest}" if checkout.parent else checkout.name


def _up_to(limit: int, file: IO[bytes]) -> Sink:
    def write(chunk: bytes) -> None:
        room = max(limit - file.tell(), 0)
        file.write(chunk[:room])
        if len(chunk) > room:
            raise _Full

    return write


def _measure(path: Path) -> tuple[int, str]:
    with path.open("rb") as file:
        return path.stat().st_size, hashlib.file_digest(file, "sha256").hexdigest()
