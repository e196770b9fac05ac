"""Writing a bundle as an earlier one with new objects at its end.

Git would pack the same objects differently each time. This way the earlier bytes stay as they are, so the
store can reuse them, and the result is still one ordinary bundle that any git reads.
"""

import asyncio
import hashlib
import os
import struct
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from taskyard.core import limits
from taskyard.runtime_agent.files import bundles, shares
from taskyard.runtime_agent.files.programs import Git, Sink
from taskyard.v1.work_pb2 import RepositoryWork

# A pack is this header, then its objects, then a digest of all that. See gitformat-pack(5).
_PACK_HEADER = struct.Struct(">4sII")  # The signature, the version, and the number of objects.


async def can_extend(git: Git, earlier: RepositoryWork, share: RepositoryWork) -> bool:
    """Whether the share's bundle is to hold all that the earlier one does, so that nothing stale stays."""
    before, tip = shares.tip_of(earlier), shares.tip_of(share)
    lineage = [(tip, before), (before, earlier.start_commit), (tip, share.start_commit)]
    return earlier.base_commit == share.base_commit and all([await git.contains(*pair) for pair in lineage])


async def write(git: Git, earlier: RepositoryWork, bundle: Path, share: RepositoryWork, sink: Sink) -> None:
    """Write the share's bundle, given the file with the earlier share's."""
    base, before, tip = share.base_commit, shares.tip_of(earlier), shares.tip_of(share)
    # Git refuses a pack that has an object twice, so the new ones are listed exactly.
    had, has = [await _objects(git, base, each) for each in (before, tip)]
    new = b"".join(line + b"\n" for name, line in has.items() if name not in had)
    with tempfile.TemporaryFile(dir=bundle.parent) as addition, bundle.open("rb") as old:
        # A line that begins with a dash names a commit against whose files git may write deltas.
        await git.run(*bundles.PACKING, stdin=f"-{before}\n".encode() + new, sink=addition.write)
        addition.seek(0)
        bundles.skip_header(old)
        sink(bundles.header(base, tip))
        await asyncio.to_thread(_join_packs, [old, addition], len(tip) // 2, sink)


async def _objects(git: Git, base: str, tip: str) -> dict[bytes, bytes]:
    """The objects that lead from `base` to `tip`, each with the line that also gives its path."""
    listing = await git.run("rev-list", "--objects", tip, *([f"^{base}"] if base else []), "--")
    return {line[: len(tip)]: line for line in listing.split(b"\n") if line}


def _join_packs(packs: Sequence[IO[bytes]], digest_bytes: int, sink: Sink) -> None:
    """Write one pack with the objects of these, each of which is at its start."""
    count = sum(_PACK_HEADER.unpack(pack.read(_PACK_HEADER.size))[2] for pack in packs)
    header = _PACK_HEADER.pack(b"PACK", 2, count)
    digest = hashlib.new("sha1" if digest_bytes == 20 else "sha256", header, usedforsecurity=False)
    sink(header)
    for pack in packs:
        end = os.fstat(pack.fileno()).st_size - digest_bytes
        while data := pack.read(min(end - pack.tell(), limits.CHUNK_BYTES)):
            digest.update(data)
            sink(data)
    sink(digest.digest())
