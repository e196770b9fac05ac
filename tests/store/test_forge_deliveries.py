"""Autopilots' webhooks, with the headers and bodies that forges send. The gateway's route runs in-process."""

import hmac
import json
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from urllib.parse import urlencode

import httpx
import pytest
from standardwebhooks import Webhook
from starlette.applications import Starlette
from starlette.routing import Route

from taskyard.core.errors import InvalidArgument, TaskyardError
from taskyard.gateway.api import webhooks
from taskyard.gateway.api.floods import FloodLimiter
from taskyard.gateway.api.wire import error_response

KEY = "whsec_c2VjcmV0LW9mLXRoZS10ZXN0cy0wMTIzNDU2Nzg5YWI="


@pytest.fixture
def post(store):
    """Delivers to the signed webhook of the autopilot `triage`."""

    async def call(request, _credentials):
        return await store.call("FireWebhook", {f.name: value for f, value in request.ListFields()}, "")

    app = Starlette(
        routes=[Route("/hooks/{secret}", webhooks.deliver, methods=["POST"])],
        exception_handlers={TaskyardError: lambda _, error: error_response(error)},
    )
    app.state.floods, app.state.scheduler = FloodLimiter("deliveries"), SimpleNamespace(call=call)
    store.CreateAutopilot(
        autopilot={"name": "triage", "agent": "coder", "prompt": "Look.", "allow_overlap": True}
    )
    right = store.SetWebhook(autopilot="triage", signing_key=KEY).secret
    http = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://gateway.invalid")
    return lambda body, headers, secret=right: store.loop.run_until_complete(
        http.post(f"/hooks/{secret}", content=body, headers=headers)
    )


def from_github(event, body):
    signature = hmac.digest(KEY.encode(), body, "sha256").hex()
    return body, {"x-github-event": event, "x-hub-signature-256": f"sha256={signature}"}


def signed_by_gitlab(body, age=timedelta()):
    sent = datetime.now(UTC) - age
    signatures = f"v1,b2xk {Webhook(KEY).sign('m1', sent, body)}"
    return {
        "webhook-id": "m1",
        "webhook-timestamp": str(int(sent.timestamp())),
        "webhook-signature": signatures,
    }


def firings(store):
    return len(store.ListAutopilotRuns(autopilot="triage").runs)


def test_a_ping_is_checked_and_starts_nothing(store, post):
    assert post(*from_github("ping", b'{"zen": "Hello."}')).status_code == 200
    assert post(b"{}", {"x-github-event": "ping"}).status_code == 401
    assert firings(store) == 0


def test_gitlabs_token_must_be_the_key(store, post):
    assert [post(b"{}", {"x-gitlab-token": token}).status_code for token in ("wrong", KEY)] == [401, 202]


def test_gitlabs_signature_covers_the_id_the_time_and_the_body(store, post):
    headers = signed_by_gitlab("{}")
    assert post(b"{ }", headers).status_code == 401
    assert post(b"{}", headers | {"webhook-id": "m2"}).status_code == 401
    assert post(b"{}", headers | {"webhook-timestamp": "soon"}).status_code == 401
    assert post(b"{}", signed_by_gitlab("{}", timedelta(hours=1))).status_code == 401
    assert [post(b"{}", headers | {"idempotency-key": key}).status_code for key in "ab"] == [202, 202]
    assert firings(store) == 1


def test_25_megabytes_are_checked_whole_and_shortened_visibly(store, runtime, post):
    body, headers = from_github("push", b"\xff" * 25 * 2**20)
    assert post(body[:-1] + b"!", headers).status_code == 401
    assert post(body + b"!", headers).status_code == 413
    assert post(body, headers).status_code == 202
    store.sync()
    assert "the first 256 KiB of its 26,214,400 bytes" in runtime.run.prompt


def test_a_strangers_large_body_is_not_read(post):
    async def body():
        yield pytest.fail("The body was read.")

    assert post(body(), {"content-length": "20000000"}, secret="wrong").status_code == 404


def test_an_autopilot_fires_only_for_the_events_that_it_names(store, post):
    store.UpdateAutopilot(
        autopilot={"id": "triage", "events": ["Issues.Opened", "push", "merge_request.open"]}
    )
    opened, gitlab = b'{"action": "opened"}', {"x-gitlab-token": KEY, "x-gitlab-event": "Merge Request Hook"}
    wanted = [
        from_github("issues", opened),
        from_github("issues", urlencode({"payload": opened}).encode()),
        from_github("push", b"[]"),
        (json.dumps({"object_attributes": {"action": "open"}}), gitlab),
    ]
    others = [
        from_github("issues", b'{"action": "closed"}'),
        from_github("pull_request", opened),
        (b"not JSON", gitlab),
        (b"{}", {"x-gitlab-token": KEY}),
    ]
    assert [post(*each).status_code for each in wanted + others] == [202] * 4 + [200] * 4
    assert firings(store) == 4
    with pytest.raises(InvalidArgument, match=r"issues\.opened"):
        store.UpdateAutopilot(autopilot={"id": "triage", "events": ["issues, push"]})
