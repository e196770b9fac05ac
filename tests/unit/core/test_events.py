"""Every pair of a status and an event, for issues and for steps."""

import itertools

import pytest

from taskyard.core import enums, issues, steps
from taskyard.core.errors import FailedPrecondition
from taskyard.v1.issue_pb2 import IssueStatus
from taskyard.v1.step_pb2 import Step, StepStatus


@pytest.mark.parametrize("event", issues.Event)
def test_an_issue_follows_its_assignee_by_legal_moves_and_is_never_left_under_way(event):
    for status in IssueStatus.values()[1:]:
        path = [status, *issues.PATHS.get((status, event), ())]
        for before, after in itertools.pairwise(path):
            assert before == after or after in issues.MOVES.table[before]
        if event not in (issues.Event.STARTED, issues.Event.CHANGED_NOTHING):
            assert path[-1] not in (issues.IN_PROGRESS, issues.CHANGES_REQUESTED)
        if status in (issues.DRAFT, issues.ARCHIVED, issues.ERROR, issues.PLANNED):
            assert path == [status]
        if "MENTION" in event.name and status not in (issues.IN_PROGRESS, issues.CHANGES_REQUESTED):
            assert path == [status]


WHEN_WORKING = {
    "done": "PASS",
    "waiting_review": "ASK AWAIT_REVIEW",
    "pending": "ANSWER BACK_OFF RETRY SEND_BACK",
    "failed": "FAIL",
    "cancelled": "CANCEL",
}
IN_REVIEW = {"done": "APPROVE", "waiting_review": "AWAIT_REVIEW", "cancelled": "CANCEL"}
STEP_EVENTS = {
    "pending": {
        "running": "START",
        "retrying": "START_AGAIN",
        "pending": "RETRY SEND_BACK",
        "failed": "FAIL",
        "cancelled": "CANCEL",
    },
    "running": WHEN_WORKING,
    "retrying": WHEN_WORKING,
    "waiting_review": IN_REVIEW | {"reviewing": "BEGIN_REVIEW", "pending": "ANSWER REJECT RETRY SEND_BACK"},
    "reviewing": IN_REVIEW | {"pending": "REJECT RETRY SEND_BACK"},
    "done": {"pending": "SEND_BACK"},
    "failed": {"pending": "RETRY SEND_BACK", "cancelled": "CANCEL"},
    "cancelled": {"pending": "RETRY SEND_BACK"},
}


@pytest.mark.parametrize("status", enums.words(StepStatus.DESCRIPTOR))
def test_each_event_moves_a_step_or_is_refused(status):
    step = Step(status=enums.number(StepStatus.DESCRIPTOR, status))
    expected = {name: after for after, names in STEP_EVENTS[status].items() for name in names.split()}
    for event in steps.Event:
        if event.name in expected:
            assert enums.word(StepStatus.DESCRIPTOR, steps.next_status(step, event)) == expected[event.name]
        else:
            with pytest.raises(FailedPrecondition, match=f"The step is {status}, so it cannot"):
                steps.next_status(step, event)
