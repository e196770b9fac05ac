"""When a pull request is merged, and when it is not."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from taskyard.core.forges import pulls, reviews
from taskyard.core.forges.model import Account, Check, Outcome, Pull, Review, Verdict
from taskyard.core.forges.pulls import Move
from taskyard.core.forges.voices import Voices
from taskyard.v1.forge_link_pb2 import ForgeLink
from taskyard.v1.issue_pb2 import Issue
from taskyard.v1.repository_pb2 import Repository

NOW, OLD, HEAD = datetime(2030, 1, 1, tzinfo=UTC), "a" * 40, "b" * 40
GREEN, RED, PENDING = (Check("tests", each) for each in (Outcome.PASSED, Outcome.FAILED, Outcome.PENDING))
PULL = Pull(2, "", "", "work", "main", HEAD, is_open=True)


def link(**fields):
    runs = [{"commit": commit, "agent": "coder", "end_time": NOW} for commit in (OLD, HEAD)]
    return ForgeLink(runs=runs, pull_request={"head_commit": HEAD, "head_time": NOW}, **fields)


def issue(approved_by="", at=HEAD, **fields):
    approval = (
        {"commit": at, "author": {"kind": f"AUTHOR_KIND_{approved_by}", "name": "x"}} if approved_by else None
    )
    return Issue(work={"commit": HEAD, "repositories": [{"head_commit": HEAD}]}, approval=approval, **fields)


READY = pulls.Situation(
    issue(), Repository(merge="MERGE_METHOD_SQUASH"), link(), PULL, NOW, checks=[GREEN], approvers=["alice"]
)


@pytest.mark.parametrize(
    ("change", "move"),
    [
        ({}, Move.MERGE),
        ({"approvers": []}, Move.ASK),
        ({"approvers": [], "issue": issue("PERSON")}, Move.MERGE),
        ({"approvers": [], "issue": issue("PERSON", at=OLD)}, Move.ASK),
        ({"approvers": [], "issue": issue("AGENT")}, Move.ASK),
        ({"approvers": [], "now": NOW + timedelta(days=4)}, Move.ALERT),
        ({"objectors": ["bob"]}, Move.ASK),
        ({"issue": issue(plan={"exclude_author": True})}, Move.ASK),
        ({"repository": Repository()}, Move.ASK),
        ({"is_stopped": True}, Move.ASK),
        ({"is_busy": True}, Move.WAIT),
        ({"issue": issue(takeover={"id": "1"})}, Move.ASK),
        ({"issue": issue(takeover={"id": "1"}), "checks": [RED]}, Move.ASK),
        ({"pull": replace(PULL, is_draft=True)}, Move.ASK),
        ({"pull": replace(PULL, head_commit=OLD)}, Move.WAIT),
        ({"pull": replace(PULL, has_conflict=True)}, Move.FIX_CONFLICT),
        ({"checks": []}, Move.ASK),
        ({"checks": [], "issue": issue(check_result={"passed": True, "commit": HEAD})}, Move.MERGE),
        ({"checks": [], "issue": issue(check_result={"passed": True, "commit": OLD})}, Move.ASK),
        ({"checks": [GREEN, PENDING]}, Move.WAIT),
        ({"checks": [RED, PENDING]}, Move.FIX_CHECKS),
        ({"checks": [RED], "base_checks": [RED]}, Move.ALERT),
        ({"checks": [RED, replace(RED, name="lint")], "base_checks": [RED]}, Move.FIX_CHECKS),
        ({"checks": [RED], "link": link(fixes=3)}, Move.ALERT),
        ({"checks": [RED], "link": link(handled=[pulls.fix_key(Move.FIX_CHECKS, HEAD)])}, Move.ALERT),
    ],
)
def test_the_next_move(change, move):
    assert pulls.next_move(replace(READY, **change))[0] == move


def test_only_a_writers_last_word_on_this_commit_approves():
    voices = Voices("bot", "bot", lambda account: account.login != "outsider", barred={"viewer"})
    given = [
        Review("", Account(login, is_bot=login == "ci"), verdict, commit, "", NOW)
        for login, verdict, commit in [
            *(
                (login, Verdict.APPROVED, HEAD)
                for login in ("alice", "bob", "bot", "ci", "outsider", "viewer")
            ),
            ("early", Verdict.APPROVED, OLD),
            ("alice", Verdict.COMMENTED, HEAD),
            ("bob", Verdict.CHANGES_REQUESTED, HEAD),
        ]
    ]
    assert reviews.with_verdict(given, voices, Verdict.APPROVED, HEAD) == ["alice"]
