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
    """A protobuf moment or span in microseconds; zero if it is unset."""
    return value.seconds * SECOND + value.nanos // 1000


def timestamp(moment: int) -> Timestamp:
    """A moment as a protobuf message."""
    return Timestamp(seconds=moment // SECOND, nanos=moment % SECOND * 1000)


def duration(span: int) -> Duration:
    """A span as a protobuf message."""
    return Duration(seconds=span // SECOND, nanos=span % SECOND * 1000)


def to_datetime(moment: int) -> datetime:
    """A moment as a datetime in UTC."""
    return _EPOCH + timedelta(microseconds=moment)


def from_datetime(moment: datetime) -> int:
    """The moment of a datetime that has a time zone."""
    return from_timedelta(moment - _EPOCH)


def from_timedelta(span: timedelta) -> int:
    """The span of a timedelta."""
    return span // timedelta(microseconds=1)


def day_of(moment: int) -> str:
    """The UTC day of a moment, as YYYY-MM-DD."""
    return to_datetime(moment).date().isoformat()


def spoken_span(span: int) -> str:
    """A span as messages write it, such as `5m`."""
    return format_duration(timedelta(microseconds=span))


def spoken_moment(moment: int) -> str:
    """A moment as messages write it, in UTC."""
    return f"{to_datetime(moment):%Y-%m-%d %H:%M:%S} UTC"


def backoff(first: int, failures: int, longest: int) -> int:
    """The pause after so many failures in a row: `first`, then twice as long each time."""
    return min(first << min(failures - 1, 32), max(longest, first))
