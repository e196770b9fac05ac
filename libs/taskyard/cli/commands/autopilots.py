"""Autopilots."""

from datetime import UTC
from typing import Any
from zoneinfo import ZoneInfo

import click

from taskyard.cli import terminal, views
from taskyard.cli.flags import PRIORITY, Flag, budget, options, set_fields
from taskyard.cli.git import REPOSITORIES
from taskyard.cli.invocation import client, read_text
from taskyard.cli.resources import Resource, limit_option, show_list
from taskyard.core.text import headline
from taskyard.rpc.home import Profile
from taskyard.v1 import autopilot_pb2
from taskyard.v1.autopilot_pb2 import (
    Autopilot,
    ListAutopilotRunsRequest,
    PreviewScheduleRequest,
    SetWebhookRequest,
)

_RUNS: views.Columns = {
    "fired": lambda run: views.local_time(run.create_time),
    "by": "trigger",
    "status": "status",
    "issue": "issue_number",
    "task": lambda run: views.short(run.task_id),
    "message": lambda run: headline(run.message, 200),
}
_CRON = "--cron EXPR", "cron", "Minute, hour, day of month, month and day of week, as in '0 9 * * 1-5'."
_TIMEZONE = Flag("--timezone ZONE", "timezone", "An IANA name such as Europe/Paris; UTC by default.")


def _in_zone(time: Any, zone: str) -> str:
    """Write a time in RFC 3339, with the zone's offset."""
    moment = time.ToDatetime(UTC)
    try:
        return str(moment.astimezone(ZoneInfo(zone or "UTC")).isoformat())
    except (KeyError, ValueError):  # The server knows a zone that this machine does not.
        return str(moment.isoformat())


def _show(record: Autopilot) -> None:
    views.page(record, hidden=["next_times", "latest_run"])
    if record.next_times:
        terminal.heading("Next firings")
        terminal.say("\n".join(_in_zone(time, record.timezone) for time in record.next_times))
    if record.HasField("latest_run"):
        terminal.heading("Latest result")
        views.rows([record.latest_run], _RUNS)


def _next(record: Autopilot) -> terminal.Part:
    return ("paused", "yellow") if record.paused else "".join(map(views.when, record.next_times[:1]))


AUTOPILOTS = Resource(
    Autopilot,
    "autopilots",
    columns={
        "name": "name",
        "runs": lambda record: record.agent or record.workflow,
        "schedule": lambda record: f"{record.cron} {record.timezone}".strip(),
        "webhook": "has_webhook",
        "next": _next,
        "latest": lambda record: views.cell(record.latest_run, "status"),
    },
    flags=[
        Flag("--agent AGENT", "agent", "Who does the work."),
        Flag("--workflow WORKFLOW", "workflow", "The workflow to start, in place of an agent."),
        Flag("--prompt TEXT", "prompt", "What to do.", required=True),
        Flag(*_CRON),
        _TIMEZONE,
        Flag("--mode MODE", "mode", "Whether a firing files an issue, as by default, or just runs a task."),
        Flag("--event EVENT", "events", "Its webhook fires only for this, such as push; repeat it."),
        REPOSITORIES,
        PRIORITY,
        Flag("--overlap WHAT", "overlap", "What a firing does while an earlier one is active."),
        Flag("--allow-overlap/--no-allow-overlap", "allow_overlap", "The same as --overlap allow."),
        *budget("firing", "firing_budget", "for each firing"),
        *budget("daily", "daily_budget", "a day"),
    ],
    show=_show,
    when_empty="Make one with `taskyard autopilot create NAME --agent AGENT --prompt TEXT --cron EXPR`.",
)
autopilot = AUTOPILOTS.group(
    "autopilot",
    "Start work by schedule, by hand or by webhook.",
    "create list get update pause resume delete",
)

autopilot_argument = click.argument("key", metavar="AUTOPILOT")


@autopilot.command()
@autopilot_argument
def trigger(key: str) -> int:
    """Fire an autopilot now, even while it is paused."""
    run = AUTOPILOTS.call("Trigger", key)
    if run.status != autopilot_pb2.AUTOPILOT_RUN_STATUS_ACTIVE:
        views.report(run, "The firing is ", views.cell(run, "status"), f": {run.message}")
    elif run.issue_number:
        follow = f"taskyard issue wait {run.issue_number} --follow"
        views.report(run, f"Fired, and filed issue {run.issue_number}.", then={"Follow it": follow})
    else:
        task = views.short(run.task_id)
        views.report(
            run, f"Fired, and queued task {task}.", then={"Follow it": f"taskyard task logs -f {task}"}
        )
    return int(run.status == autopilot_pb2.AUTOPILOT_RUN_STATUS_FAILED)


@autopilot.command(params=[limit_option()])
@autopilot_argument
def runs(key: str, limit: int | None) -> None:
    """List an autopilot's firings, newest first."""
    method, request = client().autopilots.ListAutopilotRuns, ListAutopilotRunsRequest(autopilot=key)
    show_list(method, request, limit, lambda found: views.rows(found, _RUNS), "It has not fired yet.")


_PREVIEW = (
    Flag(*_CRON, required=True),
    _TIMEZONE,
    Flag("--from TIME", "after_time", "Start after this RFC 3339 time, which is in UTC if it has no offset."),
    Flag("--count N", "count", "How many; 5 by default."),
)


@autopilot.command(params=options(PreviewScheduleRequest, _PREVIEW, creating=True))
def preview(**given: Any) -> None:
    """Print when a schedule would fire, one RFC 3339 time a line."""
    set_fields(request := PreviewScheduleRequest(), _PREVIEW, given)
    times = client().autopilots.PreviewSchedule(request).times
    if not views.printed_json(times):
        for time in times:
            terminal.say(_in_zone(time, request.timezone))


@autopilot.command()
@autopilot_argument
@click.option(
    "--signing-key",
    type=read_text,
    default="",
    metavar="KEY",
    help="Require deliveries to be signed with this key; - reads it.",
)
@click.option("--remove", is_flag=True, help="Remove the webhook, and make no new one.")
def webhook(key: str, signing_key: str, remove: bool) -> None:
    """Give an autopilot a new webhook, and print its URL. The former one stops working."""
    request = SetWebhookRequest(autopilot=key, signing_key=signing_key.rstrip("\r\n"), remove=remove)
    answer = client().autopilots.SetWebhook(request)
    if remove:
        views.report(answer, "Removed the webhook.")
    elif not views.printed_json(answer):
        profile = Profile.load()
        gateway = profile.console if profile.server == client().connection.endpoint.address else ""
        terminal.remark(
            f"POST to this {'URL' if gateway else 'path of the gateway'}. It is shown only this once:"
        )
        terminal.say(f"{gateway}/hooks/{answer.secret}")
