"""RPCs, watches and webhooks over HTTP, and the commands that `docs/http.md` shows."""

import gzip
import hmac
import json
import shutil
from itertools import islice

import pytest
from connectrpc.client import ConnectClientSync
from connectrpc.code import Code
from connectrpc.compat import google_protobuf_binary_codec, google_protobuf_json_codec
from connectrpc.errors import ConnectError
from connectrpc.method import IdempotencyLevel, MethodInfo, StreamType
from google.rpc.error_details_pb2 import ErrorInfo

from taskyard.core import limits
from taskyard.rpc.methods import public_methods
from taskyard.v1 import issue_pb2
from tests.support.http import Http, read_events, refusal
from tests.support.manual import run_shell, shell_blocks
from tests.support.waiting import eventually

CREATE_ISSUE = "/taskyard.v1.IssueService/CreateIssue"


@pytest.fixture
def http(workspace):
    with Http(workspace.cluster.gateway.url, workspace.token) as http:
        yield http


@pytest.fixture
def stranger(cluster):
    with Http(cluster.gateway.url) as http:
        yield http


@pytest.fixture
def idle_agent(workspace):
    workspace.create_agent("coder", provider="command", command=["true"])


@pytest.fixture
def autopilot(http, idle_agent):
    fields = {"name": "triage", "agent": "coder", "prompt": "Look.", "allowOverlap": True}
    http.rpc("AutopilotService/CreateAutopilot", {"autopilot": fields}).raise_for_status()


def test_every_unary_rpc_has_a_route(workspace):
    without_token = {"FireWebhook": 404, "NudgeForge": 404, "GetConsole": 200}
    with Http(workspace.cluster.gateway.url, "not-a-token-of-this-store") as http:
        statuses = {method: http.post(method.path, json={}).status_code for method in public_methods()}
    for method, status in statuses.items():
        expected = 501 if method.shape != "unary_unary" else without_token.get(method.name, 401)
        assert status == expected, method.path


def test_a_large_body_is_parsed_only_for_a_known_token(http):
    broken, wrong = b"{" * limits.MIB, {"authorization": "Bearer wrong"}
    assert http.post(CREATE_ISSUE, content=broken, headers=wrong).status_code == 401
    assert http.post(CREATE_ISSUE, content=broken).status_code == 400


def test_a_call_takes_either_spelling_and_answers_in_connects(http):
    first = http.post(
        CREATE_ISSUE, json={"issue": {"title": "Naïve ✓", "max_retries": 1}, "request_id": "once"}
    )
    again = http.post(
        CREATE_ISSUE, json={"issue": {"title": "Naïve ✓", "maxRetries": 1}, "requestId": "once"}
    )
    issue = first.json()["issue"]
    assert (issue["title"], issue["maxRetries"], issue["retryPaused"]) == ("Naïve ✓", 1, False)
    assert again.json()["issue"]["id"] == issue["id"]


def test_a_body_may_start_with_a_byte_order_mark(http):
    response = http.post(CREATE_ISSUE, content='\ufeff{"issue":\r\n{"title": "Saved on Windows"}}\r\n')
    assert response.json()["issue"]["title"] == "Saved on Windows"


@pytest.mark.parametrize("codec", [google_protobuf_binary_codec, google_protobuf_json_codec])
def test_a_stock_connect_client_gets_answers_and_errors(workspace, codec):
    def call(name, request):
        response = getattr(issue_pb2, f"{name}Response")
        method = MethodInfo(
            name=name,
            service_name="taskyard.v1.IssueService",
            input=type(request),
            output=response,
            idempotency_level=IdempotencyLevel.UNKNOWN,
            stream_type=StreamType.UNARY,
        )
        headers = {"authorization": f"Bearer {workspace.token}"}
        return client.execute_unary(request=request, method=method, headers=headers)

    with ConnectClientSync(workspace.cluster.gateway.url, codec=codec(), timeout_ms=60_000) as client:
        issue = call("CreateIssue", issue_pb2.CreateIssueRequest(issue={"title": "From Connect"})).issue
        assert workspace.issue(issue.id).title == "From Connect"
        with pytest.raises(ConnectError) as refused:
            call("ApproveIssue", issue_pb2.ApproveIssueRequest(issue=issue.id))
    assert refused.value.code == Code.FAILED_PRECONDITION
    assert ErrorInfo.FromString(refused.value.details[0].message_bytes).reason == "ILLEGAL_MOVE"


GZIP = {"content-encoding": "gzip"}
BAD_CALLS = {
    "broken JSON": (b'{"issue": ', {}, 400, "BAD_BODY"),
    "an array": (b"[]", {}, 400, "BAD_BODY"),
    "a misspelt field": (b'{"issue": {"titel": "x"}}', {}, 400, "BAD_BODY"),
    "a wrong type": (b'{"issue": 7}', {}, 400, "BAD_BODY"),
    "no UTF-8": (b'{"issue": {"title": "\xff"}}', {}, 400, "BAD_BODY"),
    "deep nesting": (b'{"issue":' + b"[" * 100_000, {}, 400, "BAD_BODY"),
    "broken binary": (b"\xff\xff", {"content-type": "application/proto"}, 400, "BAD_BODY"),
    "a form": (b"a=b", {"content-type": "application/x-www-form-urlencoded"}, 415, "UNSUPPORTED_MEDIA_TYPE"),
    "cut gzip": (gzip.compress(b"{}")[:-6], GZIP, 400, "BAD_BODY"),
    "gzip past the limit": (gzip.compress(b" " * (limits.MESSAGE_BYTES + 1)), GZIP, 413, "BODY_TOO_LARGE"),
    "another encoding": (b"{}", {"content-encoding": "br"}, 501, "UNIMPLEMENTED"),
    "a bad timeout": (b"{}", {"connect-timeout-ms": "soon"}, 400, "INVALID_ARGUMENT"),
    "no time": (b"{}", {"connect-timeout-ms": "0"}, 504, "DEADLINE_EXCEEDED"),
}


def test_bad_calls_get_a_status_a_reason_and_one_line(http):
    for case, (body, headers, *expected) in BAD_CALLS.items():
        response = http.post(CREATE_ISSUE, content=body, headers=headers)
        assert list(refusal(response)) == expected, case
        assert len(response.json()["message"].splitlines()) == 1, case
    assert refusal(http.rpc("IssueService/Nonsense")) == (404, "NO_SUCH_METHOD")
    assert refusal(http.post("/taskyard.internal.v1.StoreService/Claim")) == (404, "NO_SUCH_ROUTE")
    assert refusal(http.get(CREATE_ISSUE)) == (405, "METHOD_NOT_ALLOWED")
    assert http.rpc("IssueService/GetIssue", {"issue": "99"}).json()["code"] == "not_found"


def test_events_resume_with_no_gap_and_no_repeat(workspace, http):
    with http.events("/api/events?kind=issue") as events:
        assert next(events).name == "ready"
        workspace.create_agent("unwatched", provider="command", command=["true"])
        issues = [workspace.create_issue(f"Issue {number}").id for number in range(4)]
        before = list(islice(events, 2))
    issues.append(workspace.create_issue("While nobody watched").id)
    with http.events("/api/events?kind=issue", headers={"last-event-id": before[-1].id}) as events:
        ready, *after = islice(events, 4)
    assert ready.id == before[-1].id
    assert [event.data["record_id"] for event in before + after] == issues


def test_a_refused_watch_gets_its_status(http, stranger):
    assert refusal(stranger.get("/api/events")) == (401, "NO_TOKEN")
    assert http.get("/api/events?kind=nonsense").status_code == 400
    assert http.get("/api/events?cursor=nonsense").status_code == 400
    assert http.get("/api/tasks/0123456789/log").status_code == 404


def test_a_log_streams_resumes_and_ends(workspace, http):
    script = workspace.agent(source="say('one'); gate(); say('data: two'); result('three')")
    workspace.runtime()
    path = f"/api/tasks/{workspace.submit().id}/log"
    with http.events(path) as events:
        first = next(event for event in events if event.data.get("text") == "one")
    script.open()
    with http.events(path, headers={"last-event-id": first.id}) as events:
        *rest, end = events
    assert [event.data["text"] for event in rest if not event.name] == ["data: two", "three"]
    assert (end.name, end.data) == ("end", {"status": "TASK_STATUS_COMPLETED"})


def test_rerun_answers_202_and_resume_keeps_to_its_workspace(workspace, http, idle_agent):
    issue = workspace.create_issue(assignee="coder")
    response = http.post(f"/api/issues/{issue.number}/rerun")
    assert (response.status_code, response.json()["issue_id"]) == (202, issue.id)
    assert refusal(http.post(f"/api/workspaces/{workspace.name}/issues/1/resume")) == (400, "ILLEGAL_MOVE")
    assert http.post("/api/workspaces/default/issues/1/resume").status_code in (403, 404)


def hook(http, **fields):
    return (
        "/hooks/"
        + http.rpc("AutopilotService/SetWebhook", {"autopilot": "triage", **fields}).json()["secret"]
    )


def test_a_signed_delivery_from_github_fires_once(workspace, http, stranger, autopilot):
    path, body = hook(http, signingKey="the-key"), b'{"action": "opened"}'
    signature = "sha256=" + hmac.new(b"the-key", body, "sha256").hexdigest()
    headers = {"x-hub-signature-256": signature, "x-github-delivery": "72d3162e"}
    assert refusal(stranger.post(path, content=body)) == (401, "BAD_SIGNATURE")
    assert refusal(stranger.post(path, content=body + b" ", headers=headers)) == (401, "BAD_SIGNATURE")
    first, again = (stranger.post(path, content=body, headers=headers) for _ in range(2))
    assert (first.status_code, again.json()["id"]) == (202, first.json()["id"])
    [task] = workspace.tasks()
    assert body.decode() in task.prompt + workspace.issue(task.issue_id).description


def test_a_delivery_past_the_limit_is_refused_announced_or_not(workspace, http, stranger, autopilot):
    path, largest = hook(http), b"x" * limits.WEBHOOK_PAYLOAD_BYTES
    assert refusal(stranger.post(path, content=largest + b"x")) == (413, "BODY_TOO_LARGE")
    assert refusal(stranger.post(path, content=iter([largest, b"x"]))) == (413, "BODY_TOO_LARGE")
    assert not workspace.tasks()
    assert stranger.post(path, content=largest).status_code == 202


def test_wrong_secrets_are_cut_off_by_address_and_working_hooks_are_not(workspace, http, autopilot):
    settings = ("--listen", "127.0.0.1:0", "--trusted-proxy", "127.0.0.1")
    path, gateway = hook(http), workspace.serve("gateway", "gateway", *settings)
    with Http(f"http://{gateway.output.split()[-1]}") as proxy:
        proxy.headers["x-forwarded-for"] = "127.0.0.2"
        assert proxy.post(path).status_code == 202
        assert [proxy.post(f"/hooks/wrong-{n}").status_code for n in range(61)] == [404] * 60 + [429]
        assert proxy.rpc("AutopilotService/FireWebhook", {"secret": "wrong"}).status_code == 429
        assert proxy.post(path).status_code == 202
        assert proxy.post("/hooks/wrong", headers={"x-forwarded-for": "127.0.0.3"}).status_code == 404


def test_the_manuals_commands_work(workspace, http, autopilot):
    def run(heading, **variables):
        [commands] = shell_blocks("http.md", heading)
        return run_shell(commands, env=env | variables, cwd=workspace.folder)

    for name in ("curl", "openssl"):
        (workspace.programs / name).unlink(missing_ok=True)
        (workspace.programs / name).symlink_to(shutil.which(name))
    env = workspace.env | {"URL": workspace.cluster.gateway.url, "TOKEN": workspace.token}
    workspace.runtime()

    [watching] = shell_blocks("http.md", "Watching events")
    curl = workspace.spawn("curl", ["sh", "-c", f"exec {watching}"], env=env, ready="event: ready")
    created = json.loads(run("Calling an RPC"))
    task = created["task"]["id"]
    eventually(lambda: task in curl.output)

    *_, end = read_events(run("Following a log", TASK=task).splitlines())
    assert end.data["status"] == "TASK_STATUS_COMPLETED"
    assert run("Rerunning an issue", ISSUE="1", TASK=task).count("TASK_SOURCE_RERUN") == 2

    workflow = {
        "name": "lone",
        "nodes": [{"id": "work", "agent": "coder", "review": {"by": "REVIEWER_PERSON"}}],
    }
    http.rpc("WorkflowService/CreateWorkflow", {"workflow": workflow}).raise_for_status()
    http.post(CREATE_ISSUE, json={"issue": {"title": "Stop", "workflow": "lone"}, "start": True})
    http.rpc("StepService/CancelStep", {"issue": "2", "node": "work"}).raise_for_status()
    resumed = json.loads(run("Resuming a workflow", WORKSPACE=workspace.name, ISSUE="2"))
    assert (resumed["status"], resumed["retry_paused"]) == ("ISSUE_STATUS_IN_PROGRESS", False)

    assert json.loads(run("Webhooks"))["delivery_id"] == "build-1042"
