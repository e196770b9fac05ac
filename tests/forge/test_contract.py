"""What every forge's file must do, whichever forge is behind it."""

from datetime import timedelta

import pytest

from taskyard.connector.forges import problems
from taskyard.connector.forges.servers import server_for
from taskyard.core.forges.model import Outcome, Verdict
from taskyard.v1.forge_pb2 import Forge
from tests.support.ports import reserve_address
from tests.support.waiting import eventually

MANY = 7  # More than a page holds.
BRANCH = "taskyard/1-fix"


@pytest.fixture
def server(forge, http):
    return server_for(Forge(**forge.record()), http, forge.secrets.get)


@pytest.fixture
def project(forge):
    return forge.project()


@pytest.fixture
def tracker(server, project):
    return server.tracker(project.path)


@pytest.fixture
def host(server, project):
    return server.code_host(project.path)


@pytest.fixture
def pull(host, project):
    project.commit(BRANCH, {"cart.py": "one\ntwo\n"}, "Fill the cart")
    return host.open_pull(BRANCH, "main", "Fix the cart", "It is full.")


def succeeds(action):
    """Repeat an action for as long as the forge is not ready for it."""

    def attempt():
        try:
            action()
        except problems.Refused:
            return False
        return True

    eventually(attempt)


def test_tickets_are_found_by_label_and_by_change(server, tracker, project):
    assert server.account().login == "bot"
    before = server.api.now() - timedelta(seconds=2)
    keys = [project.file_ticket(f"Ticket {number}") for number in range(MANY)]
    assert tracker.labelled_tickets("agent") == []
    for key in keys[1:]:
        project.label(key)
    tracker.close_ticket(keys[1])

    assert [each.key for each in tracker.labelled_tickets("agent")] == keys[2:]
    assert sorted(each.key for each in tracker.changed_tickets(before)) == keys
    assert tracker.changed_tickets(before + timedelta(hours=1)) == []
    ticket = tracker.ticket(keys[1])
    assert (ticket.title, ticket.body, ticket.author.login) == ("Ticket 1", "It is empty.", "alice")
    assert (ticket.labels, ticket.is_open) == (("agent",), False)
    with pytest.raises(problems.Missing):
        tracker.ticket("999")


def test_it_is_known_who_labelled_who_may_write_and_when_the_text_changed(server, tracker, host, project):
    key = project.file_ticket(by="mallory")
    assert tracker.labelling(key, "agent") is None
    project.label(key, by="alice")
    first = tracker.labelling(key, "agent")
    project.unlabel(key)
    project.label(key, by="bob")
    second = tracker.labelling(key, "AGENT")
    assert (first.account.login, second.account.login) == ("alice", "bob")
    assert first.id != second.id
    ticket = tracker.ticket(key)
    for half in (tracker, host):
        assert (half.may_write(second.account), half.may_write(ticket.author)) == (True, False)
    project.grant("mallory", "read")
    assert not tracker.may_write(ticket.author)

    assert tracker.edit_time(ticket) <= second.time
    eventually(lambda: server.api.now() > second.time + timedelta(seconds=1))
    project.edit_ticket(key, by="mallory", body="Something else.")
    assert tracker.edit_time(tracker.ticket(key)) > second.time


def test_comments_are_listed_added_edited_and_deleted(tracker, project):
    key = project.file_ticket()
    project.label(key)
    for number in range(MANY):
        project.comment(key, f"Comment {number}")
    tracker.add_post(key, "<!-- mark -->\nÜber")
    *others, own = tracker.posts(key)
    assert [each.body for each in others] == [f"Comment {number}" for number in range(MANY)]
    assert (own.author.login, own.body) == ("bot", "<!-- mark -->\nÜber")

    tracker.edit_post(key, own.id, "Edited")
    assert tracker.posts(key)[-1].body == "Edited"
    tracker.delete_post(key, own.id)
    assert tracker.posts(key) == others


def test_a_branch_has_one_open_pull_request(server, host, tracker, project, pull):
    assert (pull.branch, pull.base_branch, pull.is_open, pull.is_merged) == (BRANCH, "main", True, False)
    assert host.find_pull("other", "main") is None
    assert host.find_pull(BRANCH, "main").number == pull.number
    with pytest.raises(problems.Refused):
        host.open_pull(BRANCH, "main", "Again", "")
    assert tracker.changed_tickets(server.api.now() - timedelta(hours=1)) == []

    host.edit_pull(pull.number, "Edited")
    project.comment_on_pull(pull.number, "Nice")
    host.add_pull_post(pull.number, "Thanks")
    assert host.pull(pull.number).body == "Edited"
    assert [each.body for each in host.pull_posts(pull.number)] == ["Nice", "Thanks"]
    assert [each.message.strip() for each in host.commits(pull.number)] == ["Fill the cart"]

    host.close_pull(pull.number)
    assert not host.find_pull(BRANCH, "main").is_open
    second = host.open_pull(BRANCH, "main", "Again", "")
    assert host.find_pull(BRANCH, "main").number == second.number


def test_the_template_is_read(server, forge, host):
    assert host.template() == ""
    folder = ".gitlab/merge_request_templates/Default.md" if forge.type == "gitlab" else ""
    project = forge.project({folder or ".github/pull_request_template.md": "## Why\n"})
    assert server.code_host(project.path).template() == "## Why\n"


def test_checks_belong_to_a_commit_and_the_latest_result_counts(host, project, pull):
    assert host.checks(pull.head_commit) == []
    for number in range(MANY):
        project.set_check(pull.head_commit, "pending", f"job {number}")
    project.set_check(pull.head_commit, "success", "job 0")
    project.set_check(pull.head_commit, "failure", "job 1", log="1 test failed")

    checks = {each.name: each for each in host.checks(pull.head_commit)}
    outcomes = [checks[f"job {number}"].outcome for number in range(MANY)]
    assert outcomes == [Outcome.PASSED, Outcome.FAILED] + [Outcome.PENDING] * (MANY - 2)
    assert "1 test failed" in checks["job 1"].summary + host.log_end(checks["job 1"])
    assert len(host.checks(BRANCH)) == MANY
    assert host.checks("main") == []


def test_a_review_has_its_commit_and_its_lines_and_takes_replies(host, project, pull):
    lines = [("cart.py", 1, "Why one?"), ("cart.py", 2, "Why two?")]
    project.review(pull.number, "request_changes", "Not yet.", lines)
    [review] = host.reviews(pull.number)
    assert (review.author.login, review.verdict) == ("alice", Verdict.CHANGES_REQUESTED)
    assert [(each.path, each.line, each.body) for each in review.posts] == lines
    assert "Not yet." in [review.body, *(each.body for each in host.pull_posts(pull.number))]

    host.reply(pull.number, review.posts[1], "Because.")
    project.review(pull.number, "approve", by="bob")
    newer = project.commit(BRANCH, {"more.py": "three\n"})
    eventually(lambda: host.pull(pull.number).head_commit == newer)

    reviews = host.reviews(pull.number)
    [reply] = [post for each in reviews for post in each.posts if post.author.login == "bot"]
    assert (reply.path, reply.line, reply.body) == ("cart.py", 2, "Because.")
    assert newer not in [each.commit for each in reviews if each.verdict == Verdict.APPROVED]
    project.review(pull.number, "approve", by="bob")
    last = host.reviews(pull.number)[-1]
    assert (last.author.login, last.verdict, last.commit) == ("bob", Verdict.APPROVED, newer)


def test_a_merge_takes_exactly_one_commit_within_the_rules(host, project, pull):
    project.protect(approvals=1)
    with pytest.raises(problems.Protected):
        succeeds(lambda: host.merge(pull.number, pull.head_commit, "squash", "Fix the cart"))
    newer = project.commit(BRANCH, {"more.py": "three\n"})
    eventually(lambda: host.pull(pull.number).head_commit == newer)
    project.review(pull.number, "approve")
    with pytest.raises(problems.Refused):
        host.merge(pull.number, pull.head_commit, "squash", "Fix the cart")

    succeeds(lambda: host.merge(pull.number, newer, "squash", "Fix the cart"))

    merged = host.pull(pull.number)
    assert (merged.is_merged, merged.is_open, merged.merged_by) == (True, False, "bot")
    assert (merged.head_commit, bool(merged.merge_commit)) == (newer, True)
    assert [each.id for each in host.commits(pull.number)] == [pull.head_commit, newer]


def test_a_conflict_with_the_base_is_seen(host, project, pull):
    assert not pull.has_conflict
    project.commit("main", {"cart.py": "other\n"})
    eventually(lambda: host.pull(pull.number).has_conflict)


def test_each_fault_of_the_set_up_is_its_own_problem(forge, http, server, host, project):
    assert (host.project().path, host.project().default_branch) == (project.path, "main")
    for token in ("wrong", "wr\nong"):
        with pytest.raises(problems.BadToken) as refusal:
            server_for(Forge(**forge.record()), http, lambda _, token=token: token).account()
        assert "ong" not in refusal.value.message
    nowhere = Forge(**forge.record() | {"url": f"http://{reserve_address()}", "api_url": ""})
    with pytest.raises(problems.Unreachable):
        server_for(nowhere, http, forge.secrets.get).account()
    project.grant("bot", "read")
    with pytest.raises(problems.NoRights):
        host.project()
    project.rename(f"{project.path.rpartition('/')[2]}-renamed")
    with pytest.raises(problems.Moved, match="renamed"):
        host.project()
    project.delete()
    with pytest.raises(problems.Missing):
        server.code_host(project.path).project()
