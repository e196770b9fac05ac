"""Tokens, workspaces, repeated requests and applying a set-up."""

import contextlib

import pytest

from taskyard.core import access, times
from taskyard.core.errors import (
    AlreadyExists,
    InvalidArgument,
    NotFound,
    PermissionDenied,
    TaskyardError,
    Unauthenticated,
)
from taskyard.rpc.methods import public_methods
from taskyard.task_store.db import schema
from tests.store.harness import MEMBER, OPERATOR, RUNTIME, SERVICE, word

UNARY = [method for method in public_methods() if method.shape == "unary_unary"]
SIGNING_IN = {"CreateSession", "EndSessions", "CreateSignInLink", "ApproveLogin"}


def token(store, kind, as_token=MEMBER, **fields):
    return store.CreateToken(as_token, token={"kind": f"TOKEN_KIND_{kind.upper()}"}, **fields).token.secret


def may_call(store, secret):
    """Also shows that an empty request breaks no handler."""
    allowed = set()
    for method in UNARY:
        with contextlib.suppress(PermissionDenied, Unauthenticated):
            try:
                getattr(store, method.name)(secret)
            except (PermissionDenied, Unauthenticated):
                raise
            except TaskyardError:
                pass
            allowed.add(method.name)
    return allowed - access.WITHOUT_TOKEN


def test_every_rpc_has_a_handler_and_a_line_in_the_access_table(store):
    names = {method.name for method in public_methods()}
    assert names == access.ALLOWED.keys() | access.WITHOUT_TOKEN
    assert names - store.routes.keys() == {"Attach"}


def test_each_kind_of_token_can_do_only_its_part(store, runtime):
    store.submit()
    changes = {method.name for method in UNARY if not method.read_only}
    assert may_call(store, "") == may_call(store, "wrong") == may_call(store, SERVICE) == set()
    assert may_call(store, RUNTIME) == {
        "GetCaller",
        "GetCheckpoint",
        "GetSkill",
        "DownloadAttachment",
        "ReportRuntimeDeath",
        "BorrowCredential",
    }
    assert not may_call(store, token(store, "viewer")) & (changes - SIGNING_IN | {"ListTokens"})
    assert may_call(store, runtime.run.token) & changes == {
        "CreateIssue",
        "CreateComment",
        "UploadAttachment",
        "ReviewStep",
    }
    assert may_call(store, OPERATOR) - may_call(store, token(store, "admin", OPERATOR)) == {
        "CreateWorkspace",
        "DeleteWorkspace",
        *(
            "ReportDelivery",
            "ReportForge",
            "ReportForgeLink",
            "PullLoans",
            "AnswerLoan",
            "TakeInTicket",
        ),  # These are the connector's.
    }
    with pytest.raises(PermissionDenied):
        token(store, "operator")
    with pytest.raises(Unauthenticated):
        store.Tick(OPERATOR)
    with pytest.raises(PermissionDenied):
        runtime.connect(MEMBER)


def test_an_attempts_token_dies_with_it_and_reaches_no_new_repository(store, runtime):
    store.submit()
    run = runtime.run
    with pytest.raises(PermissionDenied):
        store.CreateIssue(run.token, issue={"title": "x", "repositories": [{"url": "/etc"}]})
    store.CancelTask(task=run.attempt.task_id)
    with pytest.raises(Unauthenticated):
        store.GetCaller(run.token)


def test_tokens_expire_and_a_revoked_one_ends_its_runtimes_stream(store, runtime):
    expiring = {"kind": "TOKEN_KIND_MEMBER", "expire_time": times.timestamp(store.now + times.HOUR)}
    secret = store.CreateToken(token=expiring).token.secret
    store.GetCaller(secret)
    store.skew += times.HOUR
    with pytest.raises(Unauthenticated, match="expired"):
        store.GetCaller(secret)
    store.RevokeToken(token="runtime")
    with pytest.raises(Unauthenticated, match="revoked"):
        runtime.beat()


def test_no_secret_is_stored(store, runtime):
    store.submit()
    store.CreateAutopilot(autopilot={"name": "hooked", "agent": "coder", "prompt": "x"})
    hook = store.SetWebhook(autopilot="hooked", request_id="1").secret
    secrets = [MEMBER, RUNTIME, runtime.run.token, token(store, "viewer", request_id="2"), hook]
    tables = schema.metadata.tables.values()
    dump = store.database.read_now(
        lambda tx: repr([list(map(tuple, tx.connection.execute(t.select()))) for t in tables])
    )
    assert "hooked" in dump
    assert not any(secret in dump for secret in secrets)


def test_another_workspaces_records_are_invisible(store, runtime):
    issue = store.file_issue(assignee="coder")
    task_id, checkpoint = runtime.run.attempt.task_id, runtime.run.upload({"a": b"x"})
    comment = store.comment(issue, "Ours.").comment
    store.CreateWorkspace(OPERATOR, workspace={"name": "other"})
    stranger = token(store, "member", OPERATOR, in_workspace="OTHER")

    for method, fields in {
        "GetTask": {"task": task_id},
        "CancelTask": {"task": task_id[:8]},
        "ListTaskLog": {"task": task_id},
        "GetIssue": {"issue": issue.id},
        "ListTasks": {"issue": "1"},
        "GetComment": {"comment_id": comment.id},
        "GetAgent": {"agent": store.GetAgent(agent="coder").agent.id},
        "GetRuntime": {"runtime": runtime.id},
        "GetCheckpoint": {"checkpoint_id": checkpoint.id},
        "GetWorkspace": {"workspace": "default"},
        "RevokeToken": {"token": "operator"},
        "ListIssues": {"in_workspace": "default"},
    }.items():
        with pytest.raises(NotFound):
            getattr(store, method)(stranger, **fields)
    for method in ("ListTasks", "ListIssues", "ListAgents", "ListRuntimes"):
        assert not getattr(store, method)(stranger).ListFields()
    assert {word(event, "kind") for event in store.ListEvents(stranger).events} == {"workspace", "token"}
    with pytest.raises(AlreadyExists):
        runtime.connect(token(store, "runtime", stranger))

    store.DeleteWorkspace(OPERATOR, workspace="other")
    with pytest.raises(Unauthenticated):
        store.GetCaller(stranger)
    assert store.issue(issue)


def test_a_repeated_request_gets_the_first_answer_and_changes_nothing(store):
    first, again = (store.SubmitTask(agent="coder", prompt="x", request_id="r") for _ in range(2))
    assert (first, len(store.tasks())) == (again, 1)
    assert token(store, "viewer", request_id="r") == token(store, "viewer", request_id="r") != ""
    with pytest.raises(InvalidArgument, match="another request"):
        store.SubmitTask(agent="coder", prompt="y", request_id="r")


def test_an_update_changes_just_the_masked_fields(store):
    store.agent("coder", model="m", labels={"a": "1"}, task_budget={"tokens": 5, "cost_usd": 2})
    given = {"id": "Coder", "labels": {"b": "2"}, "instructions": "ignored"}
    agent = store.UpdateAgent(agent=given, update_mask={"paths": ["labels", "task_budget.tokens"]}).agent
    assert (dict(agent.labels), agent.model, agent.instructions) == ({"b": "2"}, "m", "")
    assert (agent.task_budget.tokens, agent.task_budget.cost_usd) == (0, 2)
    with pytest.raises(InvalidArgument, match="'name' cannot be changed"):
        store.UpdateAgent(agent=given, update_mask={"paths": ["name"]})


def test_applying_twice_changes_nothing_and_one_bad_document_applies_none(store):
    documents = [
        {"autopilot": {"name": "daily", "workflow": "flow", "cron": "0 9 * * *", "timezone": "europe/paris"}},
        {"workflow": {"name": "flow", "nodes": [{"id": "a", "agent": "new", "review": {}}]}},
        {"agent": {"name": "new", "provider": "Codex"}},
    ]

    def outcomes(**fields):
        return {word(result, "outcome") for result in store.Apply(documents=documents, **fields).results}

    with pytest.raises(InvalidArgument, match=r"^Autopilot 'bad': cron: "):
        store.Apply(documents=[*documents, {"autopilot": {"name": "bad", "workflow": "flow", "cron": "x"}}])
    assert outcomes(validate_only=True) == outcomes() == {"created"}
    events = store.ListEvents().events
    assert outcomes() == {"unchanged"}
    assert store.ListEvents().events == events
