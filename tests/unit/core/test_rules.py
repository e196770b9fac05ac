"""The rules that need no database."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from taskyard.core import issues, prompts, schedules, tasks, text, times, workflows
from taskyard.core.mentions import mentions
from taskyard.v1.workflow_pb2 import Workflow


@pytest.mark.parametrize("moves", [tasks.MOVES, issues.MOVES], ids=lambda moves: moves.noun)
def test_every_status_is_in_its_table_and_can_be_reached(moves):
    statuses = {value.number for value in moves.statuses.values} - {0}
    reached = {min(statuses)}
    for _ in statuses:
        reached |= {target for status in reached for target in moves.table[status]}
    assert reached == statuses == set(moves.table)


@pytest.mark.parametrize(
    ("markdown", "named"),
    [
        ("@Coder, then (@re-viewer_2) and @coder.", ["coder", "re-viewer_2"]),
        ("**@a** _@b_ [@c](https://example.com)\r\n- @d\r\n\r\n# @e", list("abcde")),
        ("`@a`\n\n```\n@b\n```\n\n    @c\n\n> @d\nlazy @e\n\n@f", ["f"]),
        ("me@example.com <me@example.com> **me**@example.com first.last+@example.com", []),
        (r"\@a https://example.com/@b @scope/package @@c <!-- @d -->", []),
    ],
)
def test_only_prose_mentions(markdown, named):
    assert mentions(markdown) == named


def firings(cron, zone, after, count):
    moments = schedules.next_firings(cron, zone, times.from_datetime(datetime.fromisoformat(after)), count)
    return [times.to_datetime(moment).astimezone(ZoneInfo(zone)) for moment in moments]


@pytest.mark.parametrize(
    "zone", ["Europe/Berlin", "America/New_York", "Australia/Lord_Howe", "America/Santiago"]
)
@pytest.mark.parametrize("cron", ["30 0 * * *", "30 1 * * *", "15 2 * * *", "30 23 * * *"])
def test_clock_changes_neither_drop_nor_double_a_daily_job(zone, cron):
    moment, days = "2027-01-01T12:00:00Z", []
    for _ in range(365):  # one at a time, from just after the last, as the store asks
        [fired] = firings(cron, zone, moment, 1)
        days.append(fired.date())
        moment = times.to_datetime(times.from_datetime(fired) + times.SECOND).isoformat()
    assert days == [days[0] + timedelta(days=number) for number in range(365)]


def test_a_restart_inside_a_repeated_hour_does_not_fire_its_job_again():
    [fired] = firings("30 2 * * *", "Europe/Berlin", "2027-10-31T02:10:00+01:00", 1)
    assert fired.isoformat() == "2027-11-01T02:30:00+01:00"


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({}, "needs 1 to 1,000 nodes"),
        ({"nodes": [{"id": f"n{number}"} for number in range(1001)]}, "this one has 1,001"),
        ({"nodes": [{"id": "a", "agent": "x"}]}, "Node 'a', agent: there is no agent 'x'."),
        (
            {"nodes": [{"id": i, "agent": "coder"} for i in "aA"]},
            "Node 'A', id: another node has the same ID.",
        ),
        (
            {"nodes": [{"id": "a", "agent": "coder", "needs": ["b"]}]},
            "Node 'a', needs: there is no node 'b'.",
        ),
        ({"nodes": [{"id": "a", "agent": "coder", "needs": ["a"]}]}, "cycle: a -> a."),
        (
            {"nodes": [{"id": "a", "agent": "coder"}], "edges": [{"source": "a", "target": "b"}]},
            "no node 'b'",
        ),
        (
            {"nodes": [{"id": "a", "agent": "coder", "review": {"by": 2}}]},
            "Node 'a', review.agent: name an agent.",
        ),
    ],
)
def test_a_workflows_problem_names_its_node(fields, message):
    [problem] = workflows.normalise(Workflow(**fields), {"coder": "coder"})
    assert message in problem.message


@given(st.text("`~\n a"))
def test_no_text_can_leave_its_fence(content):
    assert [token.type for token in MarkdownIt().parse(prompts.fenced(content))] == ["fence"]


@given(st.text(max_size=200), st.integers(40, 100))
def test_shortened_text_fits_and_says_so(original, limit):
    short = text.shorten(original, limit)
    assert len(short.encode()) <= limit
    assert short == original or short.endswith(" bytes]")


@pytest.mark.parametrize(
    ("typed", "seconds"), [("500ms", 0.5), ("45S", 45), (" 2.5h", 9000), ("1h 30m", 5400), ("0", 0)]
)
def test_durations_are_read_as_typed(typed, seconds):
    assert text.parse_duration(typed).total_seconds() == seconds


@pytest.mark.parametrize("typed", ["", "45", "-1s", "1 fortnight", "9" * 400 + "d"])
def test_a_bad_duration_is_refused(typed):
    with pytest.raises(ValueError, match=r"not a duration|too long"):
        text.parse_duration(typed)
