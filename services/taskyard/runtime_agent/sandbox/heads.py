"""Reading the head of an HTTP message: its first line and its headers, and not a byte more."""

import asyncio

from taskyard.core.limits import KIB

_HEAD_BYTES = 64 * KIB


async def read_head(reader: asyncio.StreamReader) -> list[bytes]:
    """The lines before the first empty one, which may end with LF alone.

    Raises ValueError if they are too long, and EOFError if the stream ends among them.
    """
    lines: list[bytes] = []
    room = _HEAD_BYTES
    while room >= 0:
        try:
            line = await reader.readuntil(b"\n")
        except asyncio.LimitOverrunError:
            break
        if line in (b"\n", b"\r\n"):
            return lines
        lines.append(line[:-1].removesuffix(b"\r"))
        room -= len(line)
    raise ValueError("its headers are too long")
