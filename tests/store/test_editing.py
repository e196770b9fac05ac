"""Editing records: etags, hidden settings, and deleting what others name."""

import pytest

from taskyard.client.documents import read_documents
from taskyard.core import times
from taskyard.core.errors import Aborted, InvalidArgument
from taskyard.rpc.methods import public_methods
from tests.store.harness import OPERATOR, word

SECRET = "s3cret"
SECRETIVE = {
    "command": ["claude", f"--key={SECRET}"],
    "extra_args": ["--token", SECRET],
    "env": {"KEY": SECRET},
    "mcp_servers": [
        {"name": "web", "url": f"https://example.com/{SECRET}"},
        {"name": "local", "command": ["server", SECRET], "env": {"KEY": SECRET}},
    ],
}
FLOW = {"name": "flow", "nodes": [{"id": "a", "agent": "coder", "review": {"agent": "reviewer"}}]}
PILOT = {"name": "pilot", "agent": "coder", "prompt": "x", "repositories": [{"name": "app"}]}
SET_UP = [
    {"repository": {"name": "app", "url": "https://example.com/app.git"}},
    {"workflow": FLOW},
    {"autopilot": PILOT},
    {"autopilot": {"name": "flier", "workflow": "flow"}},
]


@pytest.fixture
def viewer(store):
    return store.CreateToken(token={"kind": "TOKEN_KIND_VIEWER"}).token.secret


def test_a_stale_etag_is_refused_on_every_kind_of_record(store, runtime):
    store.Apply(documents=SET_UP)
    issue, tomorrow = store.file_issue(), times.timestamp(store.now + times.DAY)
    edits = [
        (store.GetAgent(agent="coder").agent, {"model": "m"}),
        (store.GetRepository(repository="app").repository, {"push": True}),
        (store.GetWorkflow(workflow="flow").workflow, {"description": "d"}),
        (store.GetAutopilot(autopilot="pilot").autopilot, {"prompt": "y"}),
        (store.CreateChat(chat={"name": "chat"}).chat, {"topic": "t"}),
        (store.CreateSubscription(subscription={"name": "feed"}).subscription, {"description": "d"}),
        (store.GetWorkspace().workspace, {"paused": True}),
        (store.ListRuntimes().runtimes[0], {"paused": True}),
        (store.GetToken(token="member").token, {"expire_time": tomorrow}),
        (store.submit(), {"priority": 5}),
        (store.comment(issue, "Hello.").comment, {"body": "Bye."}),
        (issue, {"title": "New"}),
    ]
    for record, change in edits:
        kind = record.DESCRIPTOR.name
        update, request = getattr(store, f"Update{kind}"), {kind.lower(): {"id": record.id, **change}}
        edited = getattr(update(**request, etag=record.etag), kind.lower())
        assert record.etag not in ("", edited.etag)
        with pytest.raises(Aborted, match="was edited after"):
            update(**request, etag=record.etag)
        update(**request, etag=edited.etag)
        update(**{kind.lower(): record})  # A released program sends back what it read, however old.


def test_every_update_takes_an_etag():
    updates = [method.request.DESCRIPTOR for method in public_methods() if method.name.startswith("Update")]
    assert [each.name for each in updates if "etag" not in each.fields_by_name] == []
    assert all("etag" in each.fields[0].message_type.fields_by_name for each in updates)


def test_work_does_not_make_an_etag_stale(store, runtime, cli):
    pilot = store.CreateAutopilot(autopilot=PILOT | {"repositories": []}).autopilot
    issue = store.GetIssue(issue=store.TriggerAutopilot(autopilot="pilot").run.issue_id).issue
    store.sync()
    runtime.run.start().report(usage={"input_tokens": 5}).complete()
    store.UpdateIssue(issue={"id": issue.id, "title": "New"}, etag=issue.etag)
    assert "Updated" in cli(f"autopilot update pilot --prompt y --etag {pilot.etag}")
    assert "was edited after" in cli(f"autopilot update pilot --prompt z --etag {pilot.etag}", code=1)
    assert "etag" not in cli("export")


def test_viewers_and_agents_read_no_secret_of_an_agent(store, runtime, viewer):
    store.agent("coder", **SECRETIVE)
    store.file_issue(assignee="coder")
    assert runtime.run.agent.env["KEY"] == store.GetAgent(agent="coder").agent.env["KEY"] == SECRET
    for token in (viewer, runtime.run.token):
        shown = store.GetAgent(token, agent="coder").agent
        assert SECRET not in f"{shown} {store.ListAgents(token)} {store.ListTasks(token)}"
        assert (shown.command[0], list(shown.env), shown.mcp_servers[0].name) == ("claude", ["KEY"], "web")
    assert SECRET not in str(store.ListEvents(viewer))


def test_no_other_answer_holds_an_agent():
    def holds_agent(message, seen=()):
        inner = {field.message_type for field in message.fields} - {None, *seen}
        return message.name == "Agent" or any(holds_agent(each, (*seen, message)) for each in inner)

    holders = {method.name for method in public_methods() if holds_agent(method.response.DESCRIPTOR)}
    assert holders == {"CreateAgent", "UpdateAgent", "GetAgent", "ListAgents", "Attach"}


def test_writing_back_a_viewers_copy_keeps_the_secrets(store, viewer):
    store.agent("coder", **SECRETIVE)
    whole, copy = store.GetAgent(agent="coder").agent, store.GetAgent(viewer, agent="coder").agent
    assert word(store.Apply(documents=[{"agent": copy}]).results[0], "outcome") == "unchanged"
    copy.env["MODE"] = "fast"
    updated = store.UpdateAgent(agent=copy).agent
    assert (dict(updated.env), updated.mcp_servers) == ({"KEY": SECRET, "MODE": "fast"}, whole.mcp_servers)

    copy.extra_args.append("--more")
    with pytest.raises(InvalidArgument, match=r"^extra_args: .* real value"):
        store.UpdateAgent(agent=copy)
    copy.name = "twin"
    with pytest.raises(InvalidArgument, match="real value"):
        store.CreateAgent(agent=copy)


@pytest.mark.parametrize(
    ("command", "users"),
    [
        ("agent delete coder", "workflow flow, autopilot pilot, chat talk"),
        ("agent delete reviewer", "workflow flow"),
        ("workflow delete flow", "autopilot flier, issue 1"),
        ("repo delete app", "autopilot pilot"),
    ],
)
def test_deleting_what_is_in_use_names_the_users_and_the_export_still_applies(store, cli, command, users):
    store.Apply(documents=SET_UP)
    store.CreateChat(chat={"name": "talk", "agent": "coder"})
    store.file_issue(workflow="flow")
    assert users in " ".join(cli(command).split())

    documents = read_documents(cli("export").encode(), "export")
    store.CreateWorkspace(OPERATOR, workspace={"name": "other"})
    for workspace, outcome in (("default", "unchanged"), ("other", "created")):
        results = store.Apply(OPERATOR, in_workspace=workspace, documents=documents).results
        assert {word(result, "outcome") for result in results} == {outcome}


def test_a_mistyped_name_is_still_refused_but_an_unchanged_record_is_not(store):
    store.Apply(documents=[{"workflow": FLOW}])
    stored = store.GetWorkflow(workflow="flow").workflow
    store.DeleteAgent(agent="coder")
    assert word(store.Apply(documents=[{"workflow": stored}]).results[0], "outcome") == "unchanged"
    with pytest.raises(InvalidArgument, match="no agent 'coder'"):
        store.Apply(documents=[{"workflow": FLOW | {"name": "new"}}])
