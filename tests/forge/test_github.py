"""What is particular to GitHub, and that its stand-in notices what GitHub does not describe."""

from datetime import UTC, datetime, timedelta

import pytest
from joserfc.jwk import RSAKey

from taskyard.connector.forges import problems
from taskyard.connector.forges.servers import server_for
from taskyard.connector.outside import Outside
from taskyard.connector.settings import ConnectorSettings
from taskyard.core.forges.addresses import api_root
from taskyard.core.forges.model import Outcome, Verdict
from taskyard.v1.forge_pb2 import Forge
from tests.forge.stand_ins import github_routes
from tests.forge.stand_ins.github import GitHub, GitHubApp
from tests.forge.stand_ins.github_description import Violation, description
from tests.forge.stand_ins.github_routes import ISSUE, PULL, REPO
from tests.support.lab import Lab
from tests.support.ports import reserve_address

LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)
NEW_TOKEN = "POST /app/installations/{installation_id}/access_tokens"


class Rig:
    def __init__(self, forge, http):
        self.forge, self.project = forge, forge.project()
        self.server = server_for(Forge(**forge.record()), http, forge.secrets.get)
        self.tracker, self.host = (
            self.server.tracker(self.project.path),
            self.server.code_host(self.project.path),
        )

    def pull(self):
        self.project.commit("fix", {"cart.py": "one\n"})
        return self.host.open_pull("fix", "main", "Fix the cart", "")


@pytest.fixture
def hub(tmp_path, http):
    with Lab(tmp_path) as lab:
        yield Rig(GitHub(lab), http)


@pytest.fixture
def app(tmp_path, http):
    with Lab(tmp_path) as lab:
        yield Rig(GitHubApp(lab), http)


@pytest.mark.parametrize(
    ("method", "template", "query", "body", "complaint"),
    [
        ("GET", f"{REPO}/tickets", {}, None, "is not described"),
        ("GET", f"{REPO}/issues", {"limit": "5"}, None, "no parameter limit"),
        ("GET", f"{REPO}/issues", {"state": "opened"}, None, "not one of"),
        ("GET", f"{REPO}/issues", {"since": "yesterday"}, None, "date-time"),
        ("POST", f"{REPO}/pulls", {}, {"head": "fix"}, "'base' is a required"),
        ("PUT", f"{PULL}/merge", {}, {"merge_method": "fast"}, "not one of"),
        ("PUT", f"{PULL}/merge", {}, {"head_commit_id": "abc"}, "no field head_commit_id"),
    ],
)
def test_a_request_that_github_does_not_describe_is_a_violation(method, template, query, body, complaint):
    with pytest.raises(Violation, match=complaint):
        description().check_request(method, template, {}, query, body)


@pytest.mark.parametrize(
    ("status", "body", "complaint"),
    [
        (200, {"number": "1"}, "not of type 'integer'"),
        (200, {"iid": 1}, "no field iid"),
        (201, {}, "not described"),
    ],
)
def test_so_is_such_a_reply(status, body, complaint):
    with pytest.raises(Violation, match=complaint):
        description().reply("GET", ISSUE, status, body)


def test_a_violation_on_the_wire_fails_the_request_and_the_test(hub, monkeypatch):
    key = hub.project.file_ticket()
    monkeypatch.setattr(github_routes, "stamp", lambda time: time.ctime())
    query = {"query": '{ repository(owner: "a", name: "b") { editedAt } }', "variables": {}}
    for complaint, action in {
        "no parameter limit": lambda: hub.server.api.get(f"/repos/{hub.project.path}/issues", limit=5),
        "date-time": lambda: hub.tracker.ticket(key),
        "Cannot query field": lambda: hub.server.api.send("POST", f"{hub.forge.url}/api/graphql", query),
    }.items():
        with pytest.raises(problems.Broken):
            action()
        with pytest.raises(AssertionError, match=complaint):
            hub.forge.check()


@pytest.mark.parametrize(
    ("url", "root"),
    [
        ("https://github.com", "https://api.github.com"),
        ("https://acme.ghe.com", "https://api.acme.ghe.com"),
        ("https://git.example.com", "https://git.example.com/api/v3"),
    ],
)
def test_the_api_is_found_from_the_site(url, root):
    assert api_root(Forge(type="github", url=url)) == root


def test_an_idle_repository_spends_no_allowance_and_a_spent_one_stops_requests(hub):
    for _ in range(3):
        assert hub.tracker.changed_tickets(LONG_AGO) == []
    assert (hub.forge.used, hub.forge.answers[304]) == (1, 2)
    hub.forge.allowance = 1
    for _ in range(2):
        with pytest.raises(problems.RateLimited) as limit:
            hub.tracker.changed_tickets(LONG_AGO)
    assert hub.forge.answers[403] == 1
    assert limit.value.until > datetime.now(UTC) + timedelta(minutes=5)


def test_a_comment_is_no_edit_and_a_new_title_is_one(hub):
    key = hub.project.file_ticket(by="mallory")
    hub.project.tickets[int(key)].time = LONG_AGO
    hub.project.comment(key, "Any news?")
    assert hub.tracker.edit_time(hub.tracker.ticket(key)) == LONG_AGO
    hub.project.edit_ticket(key, by="mallory", title="Something else")
    assert hub.tracker.edit_time(hub.tracker.ticket(key)) > LONG_AGO


def test_check_runs_and_statuses_both_count(hub):
    head = hub.pull().head_commit
    for state in ("skipped", "timed_out", "cancelled"):
        hub.project.set_check(head, state, state)
    hub.project.set_check(head, "error", "other CI", "It broke.", is_status=True)
    checks = hub.host.checks(head)
    assert [each.outcome for each in checks] == [
        Outcome.PASSED,
        Outcome.FAILED,
        Outcome.PENDING,
        Outcome.FAILED,
    ]
    assert (checks[-1].summary, hub.host.log_end(checks[-1])) == ("It broke.", "")


def test_a_log_on_a_host_that_is_not_allowed_holds_nothing_up(hub, tmp_path):
    hub.project.set_check(head := hub.pull().head_commit, "failure", log="1 test failed")
    hub.forge.log_site = f"http://{reserve_address()}"
    settings = ConnectorSettings.model_construct(connector_host=[hub.forge.address], connector_dir=tmp_path)
    with Outside(settings).http(trust_env=False) as http:
        host = server_for(Forge(**hub.forge.record()), http, hub.forge.secrets.get).code_host(
            hub.project.path
        )
        assert "not allowed" in host.log_end(*host.checks(head))


def test_a_draft_review_is_unseen_and_a_dismissed_one_approves_nothing(hub):
    number = hub.pull().number
    hub.project.review(number, "pending", lines=[("cart.py", 1, "Hm.")], by="bob")
    hub.project.review(number, "dismissed", lines=[("cart.py", -3, "Why did this go?")])
    [review] = hub.host.reviews(number)
    assert (review.verdict, review.posts[0].line) == (Verdict.COMMENTED, -3)
    for _ in range(2):  # The second is a reply to a reply.
        hub.host.reply(number, hub.host.reviews(number)[-1].posts[0], "Because.")
    assert len(hub.host.reviews(number)) == 3


def test_commits_are_listed_past_the_limit_of_the_usual_list(hub, monkeypatch):
    monkeypatch.setattr("tests.forge.stand_ins.server.PAGE", 100)
    number = hub.pull().number
    made = [hub.project.commit("fix", {}) for _ in range(250)]
    assert [each.id for each in hub.host.commits(number)[1:]] == made


def test_a_method_that_the_repository_forbids_is_one_of_its_rules(hub):
    pull = hub.pull()
    hub.project.settings["allow_squash_merge"] = False
    with pytest.raises(problems.Protected, match="Squash merges"):
        hub.host.merge(pull.number, pull.head_commit, "squash", "Fix the cart")


def test_an_app_does_all_that_a_token_does_with_one_token_for_each_owner(app):
    host, tracker, project, login = app.host, app.tracker, app.project, app.server.account().login
    assert (login, host.project().path, host.template()) == ("bot[bot]", project.path, "")
    project.label(key := project.file_ticket())
    [ticket] = tracker.labelled_tickets("agent")
    assert tracker.may_write(tracker.labelling(key, "agent").account)
    assert tracker.edit_time(ticket) == ticket.create_time
    tracker.add_post(key, "At work.")
    [post] = tracker.posts(key)
    assert (post.author.login, post.author.is_bot) == (login, True)
    tracker.edit_post(key, post.id, "Done.")

    pull = app.pull()
    project.set_check(pull.head_commit, "failure", log="1 test failed")
    assert host.log_end(*host.checks(pull.head_commit)) == "1 test failed"
    project.review(pull.number, "approve", lines=[("cart.py", 1, "Why?")])
    host.reply(pull.number, host.reviews(pull.number)[0].posts[0], "Because.")
    host.merge(pull.number, pull.head_commit, "squash", "Fix the cart")
    assert host.find_pull("fix", "main").merged_by == login

    app.server.code_host(app.forge.project().path).project()
    assert app.forge.requests[NEW_TOKEN] == 1
    assert app.server.api.requests_left == app.forge.allowance - app.forge.used


def test_an_app_writes_only_while_the_connector_holds_its_lease(app):
    key = app.project.file_ticket()
    app.host.project()
    app.server.api.before_write = lambda: pytest.fail("The lease is lost.")
    with pytest.raises(pytest.fail.Exception):
        app.tracker.add_post(key, "At work.")
    assert app.tracker.posts(key) == []


def test_an_app_renews_a_token_that_ends_soon_or_was_revoked(app):
    app.forge.token_lifetime = timedelta(minutes=4)
    app.tracker.changed_tickets(LONG_AGO)
    app.forge.token_lifetime = timedelta(hours=1)
    app.tracker.changed_tickets(LONG_AGO)
    assert app.forge.requests[NEW_TOKEN] == 2
    app.forge.issued.clear()
    with pytest.raises(problems.BadToken):
        app.tracker.changed_tickets(LONG_AGO)
    assert app.tracker.changed_tickets(LONG_AGO) == []


def test_each_fault_in_the_set_up_of_an_app_is_named(app, http):
    def account_with(pem):
        return server_for(Forge(**app.forge.record()), http, lambda _: pem).account()

    assert account_with(app.forge.secrets["FORGE_KEY"].replace("\n", "\\n")).is_bot
    for wrong in ("nonsense", app.forge.key.as_pem(private=False).decode()):
        with pytest.raises(problems.BadToken, match="not an RSA private key"):
            account_with(wrong)
    with pytest.raises(problems.BadToken, match="401"):
        account_with(RSAKey.generate_key(2048).as_pem(private=True).decode())

    del app.project.access["bot"]
    with pytest.raises(problems.Missing, match="not installed"):
        app.host.project()
    app.project.grant("bot", "write")
    app.forge.rights["issues"] = "read"
    with pytest.raises(problems.NoRights, match="issues: write"):
        app.host.project()
    app.forge.rights["issues"] = "write"
    assert app.host.project().path == app.project.path


@pytest.mark.parametrize(("write", "access"), [(True, "write"), (False, "read")])
def test_an_app_lends_a_new_token_for_the_contents_of_one_repository(app, write, access):
    app.host.project()
    credential = app.server.git_credential(app.project.path, write=write)
    issued = app.forge.issued[credential.password]
    assert (issued.repositories, issued.rights) == (["shop-1"], {"contents": access})
    assert credential.username == "x-access-token"
    assert credential.expire_time.ToDatetime(UTC) == issued.expire_time.replace(microsecond=0)
    app.forge.rights["contents"] = "read"
    with pytest.raises(problems.NoRights):
        app.server.git_credential(app.project.path, write=True)


def test_an_account_lends_nothing(hub):
    assert hub.server.git_credential(hub.project.path, write=True) is None
