"""Moving commits between repositories as bytes, so that neither side's user reads the other's files."""

import tempfile
from pathlib import Path
from typing import IO

from taskyard.runtime_agent.files.programs import Git, Sink

BUNDLE_REF = "refs/taskyard/work"
_HEADER_LINE_BYTES = 4096


async def write(git: Git, base: str, tip: str, sink: Sink, also: str = "") -> None:
    """Write a git bundle of all that leads from `base` to `tip`, and to `also`.

    `git bundle create` would need a ref, and with it a lock, in the repository of a running tool.
    """
    prerequisite = f"-{base} base\n" if base else ""
    sink(f"# v2 git bundle\n{prerequisite}{tip} {BUNDLE_REF}\n\n".encode())
    revisions = "".join(f"{revision}\n" for revision in (tip, also, base and f"^{base}") if revision)
    options = ("--quiet", "--stdout", "--revs", "--thin", "--delta-base-offset")
    await git.run("pack-objects", *options, stdin=revisions.encode(), sink=sink)


async def read(git: Git, bundle: IO[bytes]) -> None:
    """Take a bundle's objects, and none of its refs."""
    bundle.seek(0)
    while bundle.readline(_HEADER_LINE_BYTES).strip():
        pass
    with open(bundle.fileno(), "rb", buffering=0, closefd=False) as pack:
        pack.seek(bundle.tell())  # git reads the descriptor, which the buffer has run ahead of
        await git.run("index-pack", "--stdin", "--fix-thin", stdin=pack)


async def copy(source: Git, target: Git, base: str, tip: str, spool: Path) -> None:
    if not await target.resolve(tip):
        with tempfile.TemporaryFile(dir=spool) as bundle:
            await write(source, base, tip, bundle.write)
            await read(target, bundle)
