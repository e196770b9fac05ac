"""Reads, from a tool's message, the time at which a spent quota is available again."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

LONGEST_WAIT = timedelta(days=32)
# A limit can outlast its stated end by a few minutes. A time this recent is not read as tomorrow's.
_JUST_PASSED = timedelta(hours=1)

_WAIT_PART = r"(\d{1,7}(?:\.\d+)?) ?(ms|d|h|m|s)[a-z]*"
_WAIT = re.compile(rf"(?:again|resets?|retry) (?:in|after) ~?((?:{_WAIT_PART}(?:,? and |,? )?)+)", re.I)
_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_CLOCK = re.compile(
    r"(?:again at|resets?(?: at| on)?) "
    rf"(?:(?P<weekday>{'|'.join(_WEEKDAYS)})[a-z]*,? )?"
    r"(?:(?P<month>[a-z]{3})[a-z]* (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?:\d{4},? )?)?(?:at )?"
    r"(?P<hour>\d\d?)(?::(?P<minute>\d\d))? ?(?P<half>[ap]m)(?: \((?P<zone>[\w/+-]{1,40})\))?",
    re.I,
)


def stated_reset(message: str, now: datetime) -> datetime | None:
    """Read `try again in 2 hours 5 minutes`, `resets Mon 3pm (Europe/Oslo)` or `again at May 3rd 4:05 PM`.

    Returns None if the message names no time in the near future. The store then starts with a short hold.
    """
    reset = None
    # An impossible date or an unknown time zone counts as no time at all.
    with suppress(ValueError, KeyError, OverflowError, OSError):
        if wait := _WAIT.search(message):
            parts = re.findall(_WAIT_PART, wait[1].lower())
            reset = now + timedelta(seconds=sum(float(number) * _SECONDS[unit] for number, unit in parts))
        elif clock := _CLOCK.search(message):
            reset = _first_match(clock, now - _JUST_PASSED)
    return reset if reset and now < reset <= now + LONGEST_WAIT else None


def _first_match(clock: re.Match[str], start: datetime) -> datetime:
    """The first moment from `start` on that has the stated hour, and the date or weekday if one is stated."""
    # Without a zone the times are naive, and Python then applies this machine's own daylight saving rules.
    zone = ZoneInfo(clock["zone"]) if clock["zone"] else None
    hour = int(clock["hour"]) % 12 + (12 if clock["half"].lower() == "pm" else 0)
    time = start.astimezone(zone).replace(
        hour=hour, minute=int(clock["minute"] or 0), second=0, microsecond=0, tzinfo=zone
    )
    if clock["month"]:
        time = time.replace(month=datetime.strptime(clock["month"], "%b").month, day=int(clock["day"]))
        following = time.replace(year=time.year + 1) if time.astimezone(UTC) < start else time
    elif clock["weekday"]:
        time += timedelta(days=(_WEEKDAYS.index(clock["weekday"].lower()) - time.weekday()) % 7)
        following = time + timedelta(weeks=1)
    else:
        following = time + timedelta(days=1)
    return (time if time.astimezone(UTC) >= start else following).astimezone(UTC)
