"""Signed webhooks, and what every delivery promises: retries, no loss, and no waiting for others."""

import secrets

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from taskyard.v1 import notifier_pb2
from tests.connector.notifying import add_webhook, delivery, drained, new_key
from tests.support.waiting import eventually

KEY = new_key()


def numbers(requests):
    return [request.json["data"]["issue_number"] for request in requests]


def test_the_official_library_verifies_a_webhook_with_the_old_key_and_the_new(workspace, receiver):
    add_webhook(workspace)
    issue = workspace.create_issue("Mend the «door»")  # No connector runs yet.
    newer = new_key()
    env = {"NOTIFY_URL": receiver.url, "NOTIFY_KEY": f"{KEY} {newer}"}
    workspace.connector(env=env, console_url="https://yard.example.com/")

    [request] = eventually(lambda: receiver.requests)

    payload = Webhook(KEY).verify(request.body, request.headers)
    assert payload == Webhook(newer).verify(request.body, request.headers)
    assert (payload["type"], payload["data"]["issue_id"]) == ("issue.created", issue.id)
    assert payload["data"]["title"].endswith("Mend the «door»")
    assert payload["data"]["url"] == "https://yard.example.com/issues/1"
    with pytest.raises(WebhookVerificationError):
        Webhook(new_key()).verify(request.body, request.headers)


def test_a_connector_killed_between_sending_and_acknowledging_loses_nothing(workspace, receiver):
    add_webhook(workspace)
    receiver.answering.clear()
    connector = workspace.connector(env={"NOTIFY_URL": receiver.url, "NOTIFY_KEY": KEY})
    workspace.create_issue()
    eventually(lambda: receiver.requests)

    connector.kill()
    receiver.answering.set()
    workspace.create_issue()
    connector.start()

    drained(workspace)
    assert numbers(receiver.requests) == [1, 1, 2]
    first, repeat, other = (request.headers["webhook-id"] for request in receiver.requests)
    assert first == repeat != other


def test_a_destination_that_is_down_loses_nothing_and_holds_up_no_other(workspace, make_receiver):
    down, silent, well = make_receiver(), make_receiver(), make_receiver()
    down.status = 503
    silent.answering.clear()
    env = {"NOTIFY_KEY": KEY}
    for name, receiver in {"down": down, "silent": silent, "well": well}.items():
        add_webhook(workspace, name, f"NOTIFY_{name.upper()}")
        env[f"NOTIFY_{name.upper()}"] = receiver.url
    connector = workspace.connector(env=env)
    for _ in range(3):
        workspace.create_issue()

    drained(workspace, "well")
    assert numbers(well.requests) == [1, 2, 3]
    failing = eventually(lambda: delivery(workspace, "down"), lambda now: now.failure_count > 1)
    assert (failing.failure, failing.pending_events) == ("The receiver in NOTIFY_DOWN answered 503.", 3)
    assert failing.failure in workspace.cli("notifier", "get", "down").stdout
    assert f"Notifier down: {failing.failure}" in workspace.cli("doctor", check=False).stdout

    silent.answering.set()
    assert connector.terminate() == 0
    down.status = 200
    connector.start()

    assert not drained(workspace, "down").failure
    assert numbers(down.accepted) == [1, 2, 3]


def test_of_two_connectors_one_delivers_and_the_other_takes_over(workspace, receiver):
    add_webhook(workspace)
    env = {"NOTIFY_URL": receiver.url, "NOTIFY_KEY": KEY}
    first = workspace.connector("first", env=env, connector_lease="1m")
    eventually(lambda: delivery(workspace).connector)
    workspace.connector("second", env=env, connector_lease="1m")
    workspace.create_issue()
    drained(workspace)

    first.terminate()
    workspace.create_issue()

    drained(workspace)
    assert numbers(receiver.requests) == [1, 2]


def test_a_redirect_is_a_failure_and_the_worker_follows_an_edit(workspace, make_receiver):
    moved, elsewhere = make_receiver(), make_receiver()
    moved.status, moved.answer_headers = 307, {"location": elsewhere.url}
    workspace.connector(env={"NOTIFY_URL": moved.url, "NOTIFY_NEW": elsewhere.url, "NOTIFY_KEY": KEY})
    add_webhook(workspace)
    workspace.create_issue()
    assert "redirects are not followed" in eventually(lambda: delivery(workspace).failure)
    assert not elsewhere.requests

    edit = notifier_pb2.UpdateNotifierRequest(notifier={"id": "team", "url_secret": "NOTIFY_NEW"})
    workspace.admin.notifiers.UpdateNotifier(edit)

    drained(workspace)
    assert numbers(elsewhere.requests) == [1]


def test_one_connector_serves_all_workspaces_also_those_made_later(make_cluster, receiver):
    cluster = make_cluster(connector_token=(token := secrets.token_hex(16)))
    early = cluster.workspace()
    early.connector(token=token, env={"NOTIFY_URL": receiver.url, "NOTIFY_KEY": KEY})
    late = cluster.workspace()
    for workspace in (early, late):
        add_webhook(workspace)
        workspace.create_issue()
        drained(workspace)
    assert [request.json["data"]["workspace"] for request in receiver.requests] == [early.name, late.name]
