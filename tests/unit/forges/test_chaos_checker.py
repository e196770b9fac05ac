"""The forge's checker in chaos objects to each thing that it is there for."""

from dataclasses import replace

import pytest

from taskyard.v1.issue_pb2 import ISSUE_STATUS_COMPLETED, Issue
from tests.chaos.forge import Outcome, the_forge_gets_one_of_each

PULL = {"merged": True, "head": {"sha": "abc"}}
DONE = Issue(status=ISSUE_STATUS_COMPLETED)
GOOD = Outcome({"number": 1, "state": "closed"}, [DONE], [PULL], {"abc"}, ["status"], ["CI failed"])


@pytest.mark.parametrize(
    "change",
    [
        {"marks": ["status"] * 2},
        {"feedback": ["CI failed"] * 2},
        {"issues": [DONE] * 2},
        {"pulls": [PULL] * 2},
        {"pulls": [PULL | {"merged": False}]},
        {"approved": set()},
        {"ticket": {"number": 1, "state": "open"}},
    ],
)
def test_it_objects(change):
    assert len(list(the_forge_gets_one_of_each([GOOD, replace(GOOD, **change)]))) == 1
