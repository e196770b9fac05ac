"""What is particular to GitLab: reviews pieced together from notes, and merges that settings decide."""

from datetime import timedelta

import pytest

from taskyard.connector.forges import problems
from taskyard.connector.forges.servers import server_for
from taskyard.core.forges.model import Outcome, Verdict
from taskyard.v1.forge_pb2 import Forge


@pytest.fixture
def project(forges):
    yield forges("gitlab").project()
    forges("gitlab").check()


@pytest.fixture
def server(project, http):
    return server_for(Forge(**project.forge.record()), http, project.forge.secrets.get)


@pytest.fixture
def host(server, project):
    return server.code_host(project.path)


@pytest.fixture
def pull(host, project):
    project.commit("fix", {"cart.py": "one\n"})
    return host.open_pull("fix", "main", "Fix the cart", "")


def test_a_review_that_may_still_grow_is_held_back_and_a_shown_one_never_grows(host, project, pull):
    thread = project.pulls[pull.number]

    def comment(text):
        project.note(thread, "line", "alice", text, path="cart.py", line=-1, first=None)

    def wait_a_minute():
        for note in thread.notes:
            note.time -= timedelta(minutes=1)
        return [[post.body for post in review.posts] for review in host.reviews(pull.number)]

    comment("One")
    assert host.reviews(pull.number) == []
    comment("Two")
    assert wait_a_minute() == [["One", "Two"]]
    comment("Three")
    assert wait_a_minute() == [["One", "Two"], ["Three"]]
    assert host.reviews(pull.number)[0].posts[0].line == -1


def test_only_an_approval_that_gitlab_noted_and_still_holds_counts(host, project, pull):
    project.comment_on_pull(pull.number, "approved this merge request")
    assert host.reviews(pull.number) == []
    project.review(pull.number, "dismissed")
    assert [each.verdict for each in host.reviews(pull.number)] == [Verdict.COMMENTED]


def test_internal_notes_stay_out_and_bots_are_known(server, project):
    key = project.file_ticket()
    project.comment(key, "The customer is Acme.", is_internal=True)
    project.comment(key, "Beep.", by="project_7_bot_0a1b")
    assert [(each.body, each.author.is_bot) for each in server.tracker(project.path).posts(key)] == [
        ("Beep.", True)
    ]


def test_a_comment_that_left_the_time_of_its_ticket_alone_is_found(server, project):
    project.file_ticket()
    assert server.tracker(project.path).changed_tickets(server.api.now() + timedelta(seconds=50))


def test_a_job_that_may_fail_passes_and_another_system_has_no_log(host, project, pull):
    project.set_check(pull.head_commit, "failure", "lint", may_fail=True)
    project.set_check(pull.head_commit, "failure", "other CI", "It broke.", is_status=True)
    lint, other = host.checks(pull.head_commit)
    assert (lint.outcome, other.outcome, host.log_end(other)) == (Outcome.PASSED, Outcome.FAILED, "")


@pytest.mark.parametrize(
    ("settings", "method", "remedy"),
    [
        ({}, "rebase", "squash or merge"),
        ({"merge_method": "ff"}, "merge", "squash or rebase"),
        ({"squash_option": "never"}, "squash", "to merge,"),
        ({"squash_option": "always"}, "merge", "to squash,"),
    ],
)
def test_a_method_that_the_settings_would_override_is_not_tried(
    host, project, pull, settings, method, remedy
):
    project.settings = settings
    with pytest.raises(problems.Protected) as refusal:
        host.merge(pull.number, pull.head_commit, method, "Fix the cart")
    assert remedy in refusal.value.remedy


def test_a_merge_needs_a_green_pipeline_and_the_right_to_merge(host, project, pull):
    def merge():
        host.merge(pull.number, pull.head_commit, "merge", f"Fix the cart (#{pull.number})")

    for status, problem in (("running", problems.Refused), ("failed", problems.Protected)):
        project.pulls[pull.number].pipeline = {"status": status}
        with pytest.raises(problem, match=status):
            merge()
    project.pulls[pull.number].pipeline = {"status": "success"}
    project.grant("bot", "read")
    with pytest.raises(problems.Protected, match="may not merge"):
        merge()
    project.grant("bot", "write")
    merge()
    assert project.commits[project.branches["main"]].message == f"Fix the cart (!{pull.number})"
