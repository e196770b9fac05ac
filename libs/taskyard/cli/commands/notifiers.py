"""Notifiers."""

import click

from taskyard.cli import terminal, views
from taskyard.cli.flags import Flag
from taskyard.cli.invocation import client
from taskyard.cli.resources import Resource
from taskyard.client.client import WAIT_TIMEOUT
from taskyard.core import notifiers
from taskyard.core.errors import DeadlineExceeded, FailedPrecondition
from taskyard.v1.event_pb2 import EventFilter
from taskyard.v1.notifier_pb2 import Notifier

_TEST_SECONDS = 60  # This is enough for `up` to start a connector, and for a silent server to time out.


def _state(record: Notifier) -> terminal.Part:
    if not record.delivery.connector:
        return "no connector", "yellow"
    return ("failing", "red") if record.delivery.failure else ("ready", "green")


def _show(record: Notifier) -> None:
    views.page(record, hidden=["delivery"])
    terminal.heading("Delivery")
    views.page(record.delivery, hidden=["test", "failure"])
    if problem := notifiers.problem(record):
        views.show_problem(problem)


NOTIFIERS = Resource(
    Notifier,
    "notifiers",
    columns={
        "name": "name",
        "state": _state,
        "events": "events",
        "person": "person",
        "digest": "digest",
        "last sent": lambda record: views.cell(record.delivery, "success_time"),
    },
    flags=[
        Flag("--url-secret VAR", "url_secret", "The connector's variable that holds its URL.", required=True),
        Flag("--event EVENT", "events", "Like question or issue.completed; else all the inbox. Repeatable."),
        Flag("--person NAME", "person", "Tell only of what is for this person."),
        Flag("--signing-secret VAR", "signing_secret", "Send signed webhooks, with this variable's key."),
        Flag("--digest HH:MM", "digest", "Send one message a day, at this time."),
        Flag("--timezone ZONE", "timezone", "The digest's time zone, like Europe/Paris; else UTC."),
    ],
    show=_show,
    when_empty="Make one with `taskyard notifier create NAME --url-secret VAR`.",
)
notifier = NOTIFIERS.group(
    "notifier", "Tell people and programs when something needs them.", "create list get update delete"
)


@notifier.command()
@click.argument("key", metavar="NOTIFIER")
def test(key: str) -> None:
    """Send one test message, and say whether it was accepted."""
    asked = NOTIFIERS.call("Test", key)
    if not asked.delivery.connector:
        terminal.remark("Waiting for a connector.")
    states = client().watch(
        lambda: NOTIFIERS.call("Get", asked.id), EventFilter(record_id=asked.id), _TEST_SECONDS
    )
    try:
        tested = next(state for state in states if state.delivery.test.done)
    except DeadlineExceeded as error:
        problem = notifiers.problem(NOTIFIERS.call("Get", asked.id))
        cause = problem.message if problem else ""
        raise DeadlineExceeded(f"The test has not been sent yet. {cause}".strip(), WAIT_TIMEOUT) from error
    if tested.delivery.test.failure:
        raise FailedPrecondition(tested.delivery.test.failure)
    NOTIFIERS.report(tested, "Sent a test through")
