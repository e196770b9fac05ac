"""People: their rights, their sessions, what is recorded of them, and integrations that act for them."""

import hashlib

import pytest

from taskyard.core import access, times
from taskyard.core.errors import (
    AlreadyExists,
    FailedPrecondition,
    InvalidArgument,
    PermissionDenied,
    ResourceExhausted,
    Unauthenticated,
)
from taskyard.task_store.access.first_start import first_start
from taskyard.task_store.api import rate_limits
from tests.store.harness import MEMBER, OPERATOR, word
from tests.store.team import add_person, add_token, change_person
from tests.store.test_access import UNARY, may_call


def who(store, secret, **fields):
    try:
        caller = store.GetCaller(secret, **fields)
    except Unauthenticated:
        return None
    return caller.person, word(caller, "kind")


def session_from_link(store, secret):
    return store.UseSignInLink("", secret=secret).session.secret


def test_every_rpc_against_every_role(store):
    admin, member, viewer = (add_person(store, role, role) for role in ("admin", "member", "viewer"))
    changes = {method.name for method in UNARY if not method.read_only}
    can = {secret: may_call(store, secret) for secret in (OPERATOR, admin, member, viewer)}
    integration = may_call(store, add_token(store, "integration"))
    assert can[OPERATOR] - can[admin] - integration == {"CreateWorkspace", "DeleteWorkspace"}
    assert {"CreatePerson", "UpdatePerson"} <= can[admin] - can[member]
    assert all(
        any(each in name for each in ("Person", "Notifier", "Forge")) for name in can[admin] - can[member]
    )
    assert can[viewer] < can[member] == may_call(store, MEMBER)
    assert can[viewer] & changes == {"CreateSession", "EndSessions", "CreateSignInLink", "ApproveLogin"}
    assert not can[viewer] & {"ListTokens", "GetCheckpoint", "ListAuditEntries"}
    assert may_call(store, add_token(store, "sign_in")) == {"SignIn", "GetCaller"}

    assert can[viewer] - changes <= integration
    forbidden = ("Approve", "Review", "Token", "Session", "SignIn", "Agent", "Person", "Apply")
    assert not [name for name in integration & changes if any(each in name for each in forbidden)]


def test_a_role_holds_at_once_and_disabling_ends_everything(store):
    token = add_person(store, "ada", "admin")
    link, unused = (store.CreateSignInLink(OPERATOR, person="ada").secret for _ in range(2))
    secrets = [token, store.CreateSession(token).session.secret, session_from_link(store, link)]
    change_person(store, "ada", role="ROLE_VIEWER")
    assert {who(store, secret) for secret in secrets} == {("ada", "viewer")}
    change_person(store, "ada", disabled=True)
    change_person(store, "ada", disabled=False)
    assert {who(store, secret) for secret in secrets} == {None}
    with pytest.raises(Unauthenticated):
        session_from_link(store, unused)


def test_a_member_reaches_only_access_of_their_own(store):
    add_person(store, "ada", "admin")
    bob = add_person(store, "bob")
    assert who(store, add_token(store, "member", bob, name="ada")) == ("bob", "member")
    for secret in (bob, MEMBER):
        for method, fields in [
            *(("CreateToken", {"token": {"kind": kind}}) for kind in (access.ADMIN, access.INTEGRATION)),
            ("CreateToken", {"token": {"kind": access.SIGN_IN}}),
            ("CreateToken", {"token": {"kind": access.MEMBER, "person": "ada"}}),
            ("RevokeToken", {"token": store.ListTokens().tokens[2].id}),
            ("CreateSignInLink", {"person": "ada"}),
            ("EndSessions", {"person": "ada"}),
            ("Apply", {"documents": [{"person": {"name": "new", "role": "ROLE_ADMIN"}}]}),
        ]:
            with pytest.raises(PermissionDenied):
                getattr(store, method)(secret, **fields)
    weak = add_token(store, "viewer", bob)
    link = store.CreateSignInLink(weak, person="bob").secret
    assert who(store, session_from_link(store, link)) == ("bob", "viewer")


def test_bad_people_are_refused_and_an_admin_cannot_lock_themselves_out(store):
    ada = add_person(store, "ada", "admin", accounts={"hub": "ada"})
    for fields in ({"email": "ADA@example.com"}, {"accounts": {"hub": "Ada"}}):
        with pytest.raises(AlreadyExists, match="ada already has"):
            store.CreatePerson(ada, person={"name": "twin", **fields})
    with pytest.raises(InvalidArgument, match="not an e-mail address"):
        store.CreatePerson(ada, person={"name": "bob", "email": "bob@example.com\nBcc: x"})
    with pytest.raises(FailedPrecondition, match="another admin"):
        change_person(store, "ada", ada, disabled=True)


def test_the_first_person_gets_the_operators_token(store):
    with store.database.turn() as tx:
        first_start(tx, store.settings.model_copy(update={"first_person": "Ada L."}))
    store.CreateWorkspace(OPERATOR, workspace={"name": "other"})
    assert who(store, OPERATOR) == ("ada-l", "operator")
    assert who(store, OPERATOR, in_workspace="other") == ("", "operator")
    session = session_from_link(store, store.CreateSignInLink(OPERATOR).secret)
    assert who(store, session) == ("ada-l", "operator")
    change_person(store, "ada-l", add_token(store, "admin"), disabled=True)
    assert who(store, OPERATOR) is who(store, session) is None


def test_a_link_works_once_and_for_a_week_and_is_no_token(store):
    add_person(store, "ada")
    first, second = (store.CreateSignInLink(OPERATOR, person="ada").secret for _ in range(2))
    assert who(store, first) is None
    session = session_from_link(store, first)
    store.skew += 7 * times.DAY
    for secret in (first, second, session):
        with pytest.raises(Unauthenticated, match="get a new one from `taskyard person invite`"):
            session_from_link(store, secret)
    assert who(store, session) == ("ada", "member")
    store.skew += 23 * times.DAY
    assert who(store, session) is None


def test_a_session_ends_alone_or_with_the_token_that_it_came_from(store):
    token = store.CreateToken(token={"kind": access.MEMBER}).token
    first, second = (store.CreateSession(token.secret).session.secret for _ in range(2))
    store.EndSessions(first)
    assert (who(store, first), who(store, second)) == (None, ("", "member"))
    with pytest.raises(PermissionDenied):
        store.CreateSession(second)
    store.RevokeToken(token=token.id)
    assert who(store, second) is None


def test_an_invitation_does_not_outlive_the_token_that_made_it(store):
    add_person(store, "ada")
    brief = add_token(store, "admin", expire_time=times.timestamp(store.now + times.HOUR))
    session = session_from_link(store, store.CreateSignInLink(brief, person="ada").secret)
    store.ApproveLogin(session, secret_hash=hashlib.sha256(b"chosen").hexdigest(), machine="laptop")
    assert who(store, "chosen") == ("ada", "member")
    store.skew += times.HOUR
    assert who(store, session) is who(store, "chosen") is None


def test_approving_a_login_replaces_no_token(store):
    with pytest.raises(FailedPrecondition, match="has been used"):
        store.ApproveLogin(secret_hash=hashlib.sha256(OPERATOR.encode()).hexdigest())


def test_a_provider_finds_people_by_address_once_and_then_by_identity(store):
    add_person(store, "ada", "admin")
    gateway = add_token(store, "sign_in")

    def sign_in(identity, email):
        return who(store, store.SignIn(gateway, identity=identity, email=email).session.secret)

    assert sign_in("idp 1", "Ada@example.com") == sign_in("idp 1", "new@example.com") == ("ada", "admin")
    assert sign_in("idp 2", "ada@example.org") == ("ada-2", "member")
    with pytest.raises(PermissionDenied, match="Another account"):
        sign_in("idp 3", "ada@example.com")
    change_person(store, "ada", disabled=True)
    with pytest.raises(PermissionDenied, match="ask an admin"):
        sign_in("idp 1", "ada@example.com")


def test_changes_record_their_actor(store, runtime):
    ada = add_person(store, "ada")
    store.UpdateAgent(ada, agent={"id": "coder", "env": {"A": "private"}}, update_mask={"paths": ["env"]})
    issue = store.CreateIssue(ada, issue={"title": "Fix", "assignee": "coder"}).issue
    store.sync()
    store.comment(issue, "On it.", runtime.run.token)
    store.Apply(ada, documents=[{"agent": {"name": "new", "provider": "claude"}}], validate_only=True)
    store.DeleteAgent(ada, agent=store.GetAgent(agent="reviewer").agent.id)

    entries = store.ListAuditEntries(page_size=4).entries[::-1]
    assert [(each.actor.name, each.method, each.subject.split()[0], each.detail) for each in entries] == [
        ("ada", "UpdateAgent", "agent", "env"),
        ("ada", "CreateIssue", "issue", ""),
        ("coder", "CreateComment", "comment", ""),
        ("ada", "DeleteAgent", "agent", ""),
    ]
    assert (entries[-1].subject, "private" in str(entries)) == ("agent reviewer", False)
    assert len(store.ListAuditEntries(actor="ADA", issue="1").entries) == 1
    events = store.ListEvents(filter={"record_id": runtime.run.attempt.task_id}).events
    assert [event.actor.name for event in events[:2]] == ["ada", "Taskyard"]


def test_an_integration_acts_only_for_mapped_people_and_within_their_role(store):
    add_person(store, "ada", "admin", accounts={"hub": "ada"})
    add_person(store, "bob")
    add_person(store, "eve", "viewer", accounts={"hub": "eve"})
    bot, issue = add_token(store, "integration", name="bot"), store.file_issue()
    author = store.comment(issue, "Hello.", bot, on_behalf_of="ada").comment.author
    assert (word(author, "kind"), author.person, author.via) == ("person", "ada", "bot")
    for secret, person in ((bot, "bob"), (bot, "eve"), (bot, "nobody"), (OPERATOR, "ada")):
        with pytest.raises(PermissionDenied):
            store.comment(issue, "Hello.", secret, on_behalf_of=person)
    with pytest.raises(PermissionDenied):
        store.CreateToken(bot, on_behalf_of="ada", token={"kind": access.MEMBER})


def test_the_connectors_token_reaches_every_workspace(store):
    with store.database.turn() as tx:
        first_start(tx, store.settings.model_copy(update={"connector_token": "connector"}))
    store.CreateWorkspace(OPERATOR, workspace={"name": "other"})
    assert len(store.ListWorkspaces("connector").workspaces) == 2
    assert len(store.ListWorkspaces(add_token(store, "integration")).workspaces) == 1
    store.CreateSubscription("connector", in_workspace="other", subscription={"name": "feed"})


def test_a_noisy_token_is_told_how_long_to_wait_and_others_go_on(monkeypatch):
    now = 1000.0
    monkeypatch.setattr(rate_limits, "time", type("Clock", (), {"monotonic": lambda: now}))
    limits = rate_limits.RateLimits(2)
    for _ in range(120):
        limits.admit("noisy")
    with pytest.raises(ResourceExhausted, match="wait 1 s") as refusal:
        limits.admit("noisy")
    limits.admit("quiet")
    now += refusal.value.retry_after
    limits.admit("noisy")


def test_a_backlog_of_one_tokens_reads_does_not_queue_before_anothers(store):
    backlog = [store.loop.create_task(store.call("ListAgents", {})) for _ in range(200)]
    store.GetCaller(OPERATOR)
    waiting = sum(not call.done() for call in backlog)
    for call in backlog:
        store.loop.run_until_complete(call)
    assert waiting > 20
