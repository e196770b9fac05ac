"""Cron schedules in time zones.

When clocks go forward, a job in the skipped hour fires just after the gap. When they go back, a
job at a fixed time fires once.
"""

import functools
import itertools
import zoneinfo
from collections.abc import Iterator

from cronsim import CronSim, CronSimError

from taskyard.core import times
from taskyard.core.errors import InvalidArgument
from taskyard.core.text import headline


@functools.cache
def _zone_names() -> dict[str, str]:
    return {name.lower(): name for name in zoneinfo.available_timezones() - {"localtime"}}


def zone_name(typed: str) -> str:
    """The zone's own spelling of its name."""
    if name := _zone_names().get(typed.strip().lower() or "utc"):
        return name
    raise InvalidArgument(
        f"timezone: {headline(typed)!r} is not an IANA time zone; write it like Europe/Paris.", "BAD_TIMEZONE"
    )


def _firings(cron: str, zone: str, after: int) -> Iterator[int]:
    start = times.to_datetime(after).astimezone(zoneinfo.ZoneInfo(zone_name(zone)))
    moments = (times.from_datetime(moment) for moment in CronSim(cron, start))
    # From inside a repeated hour, cronsim first offers that hour's earlier pass.
    return (moment for moment in moments if moment > after)


def next_firings(cron: str, zone: str, after: int, count: int) -> list[int]:
    """The next moments at which a schedule fires. An invalid schedule raises InvalidArgument."""
    try:
        if len(cron) > 500 or len(cron.split()) != 5:
            raise CronSimError("It needs five fields, like '0 9 * * mon-fri'")
        if found := list(itertools.islice(_firings(cron, zone, after), count)):
            return found
        raise CronSimError("It never fires")
    except (CronSimError, OverflowError, ValueError) as error:
        cause = str(error)[:1].lower() + str(error)[1:]
        raise InvalidArgument(f"cron: {headline(cron)!r} is not a schedule: {cause}.", "BAD_CRON") from error
