"""Notifiers that deliver nothing."""

from taskyard.core.remedies import Remedy
from taskyard.v1.status_pb2 import GetStatusRequest
from tests.connector.notifying import add_webhook, delivery, new_key
from tests.store.remedies import scenario
from tests.support.lab import TASKYARD
from tests.support.receivers import Receiver
from tests.support.waiting import eventually


def advice(workspace):
    problems = workspace.client.status.GetStatus(GetStatusRequest()).problems
    return [problem.action.command for problem in problems if problem.message.startswith("Notifier team")]


@scenario(Remedy.START_CONNECTOR)
def no_connector(workspace):
    add_webhook(workspace)
    # The operator has given this shell the connector's token and secrets.
    env = {"TASKYARD_TOKEN": workspace.connector_token, "NOTIFY_URL": "unused", "NOTIFY_KEY": "unused"}
    yield (
        advice(workspace)[0],
        lambda arguments: workspace.spawn("connector", [TASKYARD, *arguments], env=env),
    )
    eventually(lambda: not advice(workspace))


@scenario(Remedy.TEST_NOTIFIER)
def a_destination_that_is_back(workspace):
    with Receiver() as receiver:
        add_webhook(workspace)
        workspace.connector(env={"NOTIFY_URL": receiver.url, "NOTIFY_KEY": new_key()})
        receiver.status, receiver.answer_headers = 503, {"retry-after": "3600"}
        workspace.create_issue()
        eventually(lambda: delivery(workspace).failure)
        receiver.status = 200
        yield advice(workspace)[0], lambda arguments: workspace.cli(*arguments, env=workspace.as_admin)
        eventually(lambda: not delivery(workspace).pending_events)
        assert not advice(workspace)
