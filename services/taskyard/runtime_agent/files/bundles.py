"""Moving commits between repositories as bytes, so that neither side's user reads the other's files."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from taskyard.runtime_agent.files.programs import Git, Sink

BUNDLE_REF = "refs/taskyard/work"
PACKING = ("pack-objects", "--quiet", "--stdout", "--delta-base-offset")
_HEADER_LINE_BYTES = 4096
_SHA256_DIGITS = 64


def header(base: str, tip: str) -> bytes:
    """What stands before the pack in a bundle of all that leads from `base` to `tip`."""
    version = "# v3 git bundle\n@object-format=sha256" if len(tip) == _SHA256_DIGITS else "# v2 git bundle"
    prerequisite = f"-{base} base\n" if base else ""
    return f"{version}\n{prerequisite}{tip} {BUNDLE_REF}\n\n".encode()


async def write(git: Git, base: str, tip: str, sink: Sink, also: str = "") -> None:
    """Write a git bundle of all that leads from `base` to `tip`, and to `also`.

    `git bundle create` would need a ref, and with it a lock, in the repository of a running tool.
    """
    sink(header(base, tip))
    await _write_pack(git, [base], [tip, also], sink)


async def read(git: Git, bundle: IO[bytes]) -> None:
    """Take a bundle's objects, and none of its refs."""
    skip_header(bundle)
    with open(bundle.fileno(), "rb", buffering=0, closefd=False) as pack:
        pack.seek(bundle.tell())  # Git reads the descriptor, which the buffer has run ahead of.
        await git.run("index-pack", "--stdin", "--fix-thin", stdin=pack)


def skip_header(bundle: IO[bytes]) -> None:
    """Move to the start of the bundle's pack."""
    bundle.seek(0)
    while bundle.readline(_HEADER_LINE_BYTES).strip():
        pass


async def copy(source: Git, target: Git, known: Sequence[str], tip: str, spool: Path, also: str = "") -> bool:
    """Copy what leads to `tip` and `also`, but not to those of the `known` commits that both sides have.

    Returns whether there was anything to copy.
    """
    if await target.resolve(tip):
        return False
    shared = [each for each in {*known} if each and await target.resolve(each) and await source.resolve(each)]
    with tempfile.TemporaryFile(dir=spool) as pack:
        await _write_pack(source, shared, [tip, also], pack.write)
        pack.seek(0)
        await target.run("index-pack", "--stdin", "--fix-thin", stdin=pack)
    return True


async def _write_pack(git: Git, known: Sequence[str], tips: Sequence[str], sink: Sink) -> None:
    revisions = [*filter(None, tips), *(f"^{each}" for each in known if each)]
    await git.run(
        *PACKING, "--revs", "--thin", stdin="".join(f"{r}\n" for r in revisions).encode(), sink=sink
    )
