"""Small conversions of text that every service spells the same way."""

import re
from datetime import timedelta

_DURATION_PART = r"(\d+(?:\.\d+)?)\s*(ms|s|m|h|d)\s*"
_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_SIZE = re.compile(r"(\d+(?:\.\d+)?)\s*(?:([kmg])i?)?b?")


def shorten(text: str, limit: int) -> str:
    """Fit text into `limit` bytes of UTF-8, and say so if it was cut."""
    if len(text) * 4 <= limit or len(data := text.encode()) <= limit:
        return text
    mark = f" [shortened from {len(data):,} bytes]"
    return data[: max(limit - len(mark), 0)].decode(errors="ignore") + mark


def headline(text: str, length: int = 100) -> str:
    """The first line that says anything, as a title."""
    line = " ".join(text.lstrip()[: length * 4].partition("\n")[0].split())
    return line if len(line) <= length else line[: length - 1] + "…"


def parse_duration(text: str) -> timedelta:
    """Read `500ms`, `45s`, `2.5h` or `1h30m`."""
    typed = text.strip().lower()
    if typed != "0" and not re.fullmatch(f"(?:{_DURATION_PART})+", typed):
        raise ValueError(f"{text!r} is not a duration; write it like 500ms, 45s, 5m or 2.5h")
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_DURATION_PART, typed))
    if seconds > 36500 * _SECONDS["d"]:
        raise ValueError(f"{text!r} is too long; the limit is 100 years")
    return timedelta(seconds=seconds)


def format_duration(span: timedelta) -> str:
    """Write a duration the way that `parse_duration` reads it, in the largest unit that fits."""
    seconds = span.total_seconds()
    unit = next((unit for unit, size in _SECONDS.items() if seconds >= size), "ms" if seconds else "s")
    return f"{round(seconds / _SECONDS[unit], 1):g}{unit}"


def parse_size(text: str) -> int:
    """Read `4096`, `512KiB`, `256MiB` or `2G`. All units count in 1,024s."""
    match = _SIZE.fullmatch(text.strip().lower())
    if not match:
        raise ValueError(f"{text!r} is not a size; write it like 512KiB, 256MiB or 2GiB")
    return int(float(match[1]) * 1024 ** " kmg".index(match[2] or " "))


def format_size(size: int) -> str:
    """Write a number of bytes in the largest unit that fits."""
    for unit, factor in (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
        if size >= factor:
            return f"{round(size / factor, 1):g} {unit}"
    return f"{size} bytes"
