"""How notices are worded, merged and paced."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from taskyard.connector.notifiers.failures import DeliveryFailed, pause_after
from taskyard.connector.notifiers.notices import Notice
from taskyard.connector.notifiers.pacing import Pace
from taskyard.connector.notifiers.wording import compose
from taskyard.core import notifiers, times
from taskyard.v1.notifier_pb2 import Notifier

CONSOLE = "https://yard.example.com"
PIECES = [
    *"<>@[]()&;:/=?!\n\r\u2028\u202e\u200b\0 ",
    "here",
    "https",
    "://",
    "WWW.",
    "&lt;",
    "Open it: ",
    "=?",
]
UNTRUSTED = st.lists(st.sampled_from(PIECES), max_size=40).map("".join)


def notice(title="coder asks", cause="Which port?", number=1):
    return Notice("key", "inbox.question", datetime.now(UTC), title, cause, f"{CONSOLE}/issues/{number}")


def test_one_message_names_the_cause_and_links_to_its_page():
    message = compose([notice()], CONSOLE)
    assert message.title == "Taskyard: coder asks"
    assert message.body == f"│ Which port?\n\nOpen it: {CONSOLE}/issues/1"


@given(UNTRUSTED, UNTRUSTED, st.integers(1, 2))
def test_an_agents_text_makes_no_mention_link_header_or_line_of_ours(title, cause, count):
    message = compose([notice(title, cause)] * count, CONSOLE)

    assert len(message.title.splitlines()) == 1
    ours = {"", f"Open it: {CONSOLE}/issues/1", f"{CONSOLE}/issues/1"}
    theirs = [line for line in message.body.splitlines() if line not in ours]
    assert all(line[0] in "│•" for line in theirs)
    assert message.body.count("://") == count
    active = r"(?i)[<>\0\u202e]|@\w|\]\(|://|www\.|=\?|&lt;"
    assert not re.search(active, "\n".join([message.title, *theirs]))


def test_a_long_cause_and_a_long_burst_are_cut_visibly_and_fit_every_chat():
    long = notice("t" * 500, "A long line of output.\n" * 500)
    alone, merged = compose([long], CONSOLE), compose([notice("t" * 500, "c" * 500)] * 1000, CONSOLE)
    assert "…\n\nOpen it" in alone.body
    assert merged.title == "Taskyard: 1,000 updates"
    assert merged.body.endswith(f"And 992 more: {CONSOLE}/inbox")
    assert max(len(alone.title + alone.body), len(merged.title + merged.body)) < 2000


def test_three_messages_go_promptly_and_the_next_waits_for_room_in_the_window():
    pace = Pace(timedelta(minutes=1))
    for now in (0, 1, 2):
        assert pace.seconds_to_wait(now) < 1
        pace.sent(now)
    assert pace.seconds_to_wait(10) == 50
    assert pace.seconds_to_wait(100) < 1


def test_pauses_double_up_to_a_limit_and_heed_the_receiver():
    assert [pause_after(DeliveryFailed(""), count) for count in (1, 2, 3, 10, 10**6)] == [1, 2, 4, 300, 300]
    assert [pause_after(DeliveryFailed("", asked), 1) for asked in (90, 10**9)] == [90, 3600]


@pytest.mark.parametrize(
    ("digest", "happened", "due"),
    [
        ("09:00", "2026-01-10T07:59:59Z", "2026-01-10T08:00:00Z"),
        ("09:00", "2026-01-10T08:00:00Z", "2026-01-11T08:00:00Z"),
        ("09:00", "2026-03-28T12:00:00Z", "2026-03-29T07:00:00Z"),  # The clocks go forward that night.
        ("09:00:30", "2026-01-10T08:00:10Z", "2026-01-10T08:00:30Z"),
    ],
)
def test_a_digest_is_due_at_the_next_such_time_in_its_zone(digest, happened, due):
    happened, due = (times.from_datetime(datetime.fromisoformat(each)) for each in (happened, due))
    assert notifiers.digest_due(Notifier(digest=digest, timezone="Europe/Paris"), happened) == due
