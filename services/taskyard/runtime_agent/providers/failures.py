"""Works out the cause of a failure, and when a quota ends, from a tool's own words."""

import re
import signal
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo

from taskyard.core.limits import FAILURE_MESSAGE_BYTES
from taskyard.core.text import shorten
from taskyard.runtime_agent.providers.base import Failure
from taskyard.v1 import task_pb2 as task


def _status(codes: str) -> str:
    """An HTTP status that stands alone, unlike a port, a line number or part of an ID."""
    return rf"(?<![\w./-])(?<!\w:)(?:{codes})(?![\w/-]|[.:]\d)"


# The first match wins. A full context comes as a 400, and some spent quotas as a 400 or a 403.
_SIGNS = {
    task.FAILURE_CAUSE_CONTEXT: (
        r"context[ _](?:window|length|overflow)|maximum context|(?:prompt|input) is too long"
        r"|token count.{0,40}exceeds|exceeded model token limit"
    ),
    task.FAILURE_CAUSE_QUOTA: (
        r"(?:rate|usage|spend|weekly|monthly)[ _-]?limit|(?:hit|reached) your.{0,20} limit|(?<!disk )quota"
        rf"|too many requests|resource[ _]exhausted|credit balance|out of credits|{_status('402|429')}"
    ),
    task.FAILURE_CAUSE_AUTH: (
        r"authenticat|unauthori[sz]ed|api[ _-]?key|not (?:logged|signed) in|/login|auth method"
        rf"|please (?:log|sign) ?in|token.{{0,20}}(?:expired|revoked)|{_status('401|403')}"
    ),
    task.FAILURE_CAUSE_INVALID_REQUEST: rf"invalid[ _]request|bad request|{_status('400|404|413|422')}",
    task.FAILURE_CAUSE_PROVIDER: (
        r"overloaded|high demand|server error|service unavailable|connection (?:error|refused|reset)"
        r"|unable to connect|fetch failed|stream disconnected|request timed out|econnre|enotfound|etimedout"
        rf"|{_status('408|50[0-4]|529')}"
    ),
}

_WAIT_PART = r"(\d{1,7}(?:\.\d+)?) ?(ms|d|h|m|s)[a-z]*"
_WAIT = re.compile(rf"(?:again|resets?|retry) (?:in|after) ((?:{_WAIT_PART}(?:,? and |,? )?)+)", re.I)
_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_CLOCK = re.compile(
    r"(?:again at|resets?(?: at| on)?) "
    r"(?:(?P<month>[a-z]{3})[a-z]* (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?:\d{4},? )?(?:at )?)?"
    r"(?P<hour>\d\d?)(?::(?P<minute>\d\d))? ?(?P<half>[ap]m)(?: \((?P<zone>[\w/+-]{1,40})\))?",
    re.I,
)
LONGEST_WAIT = timedelta(days=32)


def failure(message: str, otherwise: task.FailureCause.ValueType = task.FAILURE_CAUSE_UNSPECIFIED) -> Failure:
    """Classify an error message. `otherwise` is the cause if its words point to none."""
    message = shorten(message.strip(), FAILURE_MESSAGE_BYTES) or "The tool failed without saying why."
    cause = next((cause for cause, signs in _SIGNS.items() if re.search(signs, message, re.I)), otherwise)
    reset = stated_reset(message, datetime.now(UTC)) if cause == task.FAILURE_CAUSE_QUOTA else None
    return Failure(cause, message, reset)


def with_status(message: str, status: int) -> str:
    """Add an HTTP status that a tool reported beside its message, for readers and for `failure`."""
    is_news = 400 <= status < 600 and not re.search(_status(str(status)), message)
    return f"{message} (HTTP {status})" if is_news else message


def ending(program: str, exit_code: int, last_words: str) -> Failure:
    """The failure of a program that ended without a result."""
    if exit_code < 0:
        how = f"was killed by signal {-exit_code} ({signal.strsignal(-exit_code)})"
    else:
        how = f"exited with code {exit_code}" if exit_code else "ended without a result"
    cause = task.FAILURE_CAUSE_CRASH if exit_code else task.FAILURE_CAUSE_NO_RESULT
    return Failure(cause, f"{program} {how}" + (f": {last_words}" if last_words else "."))


def stated_reset(message: str, now: datetime) -> datetime | None:
    """Read `try again in 2 hours 5 minutes`, `resets 3pm (Europe/Oslo)` or `again at May 3rd 4:05 PM`."""
    reset = None
    # An impossible date or an unknown time zone is as good as none.
    with suppress(ValueError, KeyError, OverflowError, OSError):
        if wait := _WAIT.search(message):
            parts = re.findall(_WAIT_PART, wait[1].lower())
            reset = now + timedelta(seconds=sum(float(number) * _SECONDS[unit] for number, unit in parts))
        elif clock := _CLOCK.search(message):
            reset = _next_time(clock, now)
    return reset if reset and reset - now <= LONGEST_WAIT else None


def _next_time(clock: re.Match[str], now: datetime) -> datetime:
    zone: tzinfo | None = ZoneInfo(clock["zone"]) if clock["zone"] else None  # else this machine's
    hour = int(clock["hour"]) % 12 + (12 if clock["half"].lower() == "pm" else 0)
    time = now.astimezone(zone).replace(hour=hour, minute=int(clock["minute"] or 0), second=0, microsecond=0)
    if clock["month"]:
        time = time.replace(month=datetime.strptime(clock["month"], "%b").month, day=int(clock["day"]))
    if time + timedelta(minutes=1) > now:
        return time
    return time.replace(year=time.year + 1) if clock["month"] else time + timedelta(days=1)
