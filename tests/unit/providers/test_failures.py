from datetime import UTC, datetime, timedelta

import pytest

from taskyard.core import enums
from taskyard.runtime_agent.providers.failures import failure, with_status
from taskyard.runtime_agent.providers.resets import stated_reset
from taskyard.v1.task_pb2 import FailureCause

NOW = datetime(2026, 12, 30, 12, 0, tzinfo=UTC)


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ("Request failed with 401", "auth"),
        ("Not logged in. Run /login", "auth"),
        ('{"error":{"code":429}}', "quota"),
        ("You've hit your session limit", "quota"),
        ("400: the credit balance is too low", "quota"),
        ("400 invalid_request_error: prompt is too long", "context"),
        ("HTTP 400: a tool result has no call", "invalid_request"),
        ("HTTP 503.", "provider"),
        ("connect ECONNREFUSED 127.0.0.1:401", "provider"),
        ("TypeError at main.js:429:7", ""),
        ("Wrote 4291 files in 0.401 s", ""),
        ("Disk quota exceeded", ""),
    ],
)
def test_a_message_has_a_cause(message, cause):
    assert enums.word(FailureCause.DESCRIPTOR, failure(message).cause) == cause


def test_a_status_is_added_unless_it_stands_there():
    assert with_status("Refused on port 14010", 401) == "Refused on port 14010 (HTTP 401)"
    assert with_status("Error 401", 401) == "Error 401"


@pytest.mark.parametrize(
    ("words", "wait"),
    [
        ("try again in 2 hours 5 minutes.", timedelta(hours=2, minutes=5)),
        ("Please retry in 26.5s", timedelta(seconds=26.5)),
        ("will reset after 1h2m3s", timedelta(hours=1, minutes=2, seconds=3)),
        ("try again in 250ms", timedelta(milliseconds=250)),
        ("resets 3pm (Europe/Oslo)", timedelta(hours=2)),
        ("Try again in ~12 min.", timedelta(minutes=12)),
        ("resets 10:30am (UTC)", timedelta(hours=22, minutes=30)),
        ("resets Mon 12:00am (UTC)", timedelta(days=4, hours=12)),
        ("resets Wednesday at 3pm (UTC)", timedelta(hours=3)),
        ("resets Wed 9am (UTC)", timedelta(days=6, hours=21)),
        ("resets Jan 2, 12am (UTC)", timedelta(days=2, hours=12)),
        ("resets Feb 31, 3pm (UTC)", None),
        ("resets 3pm (Mars/Olympus)", None),
        ("try again in 9999999 days", None),
        ("try again later", None),
    ],
)
def test_a_stated_reset_is_read(words, wait):
    assert stated_reset(f"Limit reached; {words}", NOW) == (wait and NOW + wait)


def test_a_reset_without_a_zone_is_on_this_machines_clock():
    reset = stated_reset("Try again at Jan 3rd, 2027 4:05 PM.", NOW)
    assert reset == datetime(2027, 1, 3, 16, 5).astimezone()


@pytest.mark.parametrize(
    ("words", "read_at"),
    [
        ("5:40pm", "30T17:42"),
        ("11:58pm", "31T00:01"),
        ("Wed 5:40pm", "30T17:42"),
        ("Dec 30, 5pm", "30T17:02"),
    ],
)
def test_a_reset_that_has_only_just_passed_is_not_taken_for_the_next_day(words, read_at):
    assert stated_reset(f"resets {words} (UTC)", datetime.fromisoformat(f"2026-12-{read_at}Z")) is None


def test_a_reset_after_the_clocks_change_is_at_the_stated_hour():
    saturday = datetime(2027, 3, 27, 12, 0, tzinfo=UTC)
    assert stated_reset("resets Mon 9am (Europe/Oslo)", saturday) == datetime(2027, 3, 29, 7, 0, tzinfo=UTC)
