"""Moments and spans as whole microseconds, which both databases store and compare alike."""

from datetime import UTC, datetime, timedelta

from google.protobuf.duration_pb2 import Duration
from google.protobuf.timestamp_pb2 import Timestamp

from taskyard.core.text import format_duration

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def micros(value: Timestamp | Duration) -> int:
    """Zero for one that is unset."""
    return value.seconds * SECOND + value.nanos // 1000


def timestamp(moment: int) -> Timestamp:
    return Timestamp(seconds=moment // SECOND, nanos=moment % SECOND * 1000)


def duration(span: int) -> Duration:
    return Duration(seconds=span // SECOND, nanos=span % SECOND * 1000)


def to_datetime(moment: int) -> datetime:
    return _EPOCH + timedelta(microseconds=moment)


def from_datetime(moment: datetime) -> int:
    return from_timedelta(moment - _EPOCH)


def from_timedelta(span: timedelta) -> int:
    return span // timedelta(microseconds=1)


def day_of(moment: int) -> str:
    return to_datetime(moment).date().isoformat()


def spoken_span(span: int) -> str:
    return format_duration(timedelta(microseconds=span))


def spoken_moment(moment: int) -> str:
    return f"{to_datetime(moment):%Y-%m-%d %H:%M:%S} UTC"


def backoff(first: int, failures: int, longest: int) -> int:
    """The pause after so many failures in a row: `first`, then twice as long each time."""
    return min(first << min(failures - 1, 32), max(longest, first))
