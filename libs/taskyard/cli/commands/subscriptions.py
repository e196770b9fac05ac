"""Subscriptions to events."""

import json

import click

from taskyard.cli import terminal, views
from taskyard.cli.flags import Flag
from taskyard.cli.invocation import client
from taskyard.cli.resources import Resource
from taskyard.core.errors import FailedPrecondition
from taskyard.v1.subscription_pb2 import Subscription

SUBSCRIPTIONS = Resource(
    Subscription,
    "subscriptions",
    columns={
        "name": "name",
        "kinds": "kinds",
        "pending": "pending_events",
        "oldest": "oldest_pending_time",
        "held by": "consumer",
    },
    flags=[
        Flag("--kind KIND", "kinds", "Only events about this kind of record. Repeatable."),
        Flag("--description TEXT", "description", "What it is for."),
    ],
    when_empty="Make one with `taskyard subscription create NAME`.",
)
subscription = SUBSCRIPTIONS.group(
    "subscription", "Keep events for a program until it has handled them.", "create list get update delete"
)


@subscription.command()
@click.argument("key", metavar="SUBSCRIPTION")
def pull(key: str) -> None:
    """Print the waiting events, one JSON object a line, and acknowledge them."""
    with client().subscribe(SUBSCRIPTIONS.call("Get", key).name) as consumer:
        while True:
            batch = consumer.pull(wait=0)
            if batch.held_by:
                raise FailedPrecondition(f"{batch.held_by} holds the subscription; try again when it stops.")
            if batch.missed_events:
                terminal.remark("Some events were deleted before anyone acknowledged them.")
            for event in batch.events:
                click.echo(json.dumps(views.as_json(event)))
            if not (consumer.acknowledge(batch.cursor) and batch.events):
                return
