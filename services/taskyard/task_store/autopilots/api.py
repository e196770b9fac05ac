"""The calls on autopilots and their schedules."""

from google.protobuf.field_mask_pb2 import FieldMask

from taskyard.core import limits, schedules, times, webhooks
from taskyard.core.errors import InvalidArgument
from taskyard.core.references import known_missing
from taskyard.task_store.access import agents, repositories
from taskyard.task_store.access.references import show_missing
from taskyard.task_store.autopilots import firing
from taskyard.task_store.autopilots.facts import AutopilotChanged
from taskyard.task_store.autopilots.tables import AUTOPILOTS, QUEUED_FIRINGS, RUNS, WEBHOOKS
from taskyard.task_store.calls import checks
from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.calls.catalog import Catalog
from taskyard.task_store.calls.handlers import rpc
from taskyard.task_store.db.paging import page
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.workflows import templates
from taskyard.v1 import autopilot_pb2 as pb

_PROMPT_BYTES = limits.PROMPT_BYTES // 4  # The rest of a task's prompt is room for a webhook's payload.
_MOST_PREVIEWED = 1000
_NAMED_KINDS = (agents.CATALOG.kind, repositories.CATALOG.kind, templates.CATALOG.kind)


def _prepare(tx: Tx, autopilot: pb.Autopilot) -> None:
    if bool(autopilot.agent) == bool(autopilot.workflow):
        raise InvalidArgument("agent: an autopilot needs an agent or a workflow, and not both.")
    if autopilot.workflow and autopilot.mode == pb.AUTOPILOT_MODE_RUN:
        raise InvalidArgument("mode: a workflow runs on an issue, so the mode must be issue.")
    checks.text("prompt", autopilot.prompt, _PROMPT_BYTES, required=bool(autopilot.agent))
    checks.priority(autopilot.priority)
    autopilot.events[:] = webhooks.tidy_events(autopilot.events)
    checks.budget("firing_budget", autopilot.firing_budget)
    checks.budget("daily_budget", autopilot.daily_budget)
    if autopilot.allow_overlap and autopilot.overlap in (
        pb.AUTOPILOT_OVERLAP_SKIP,
        pb.AUTOPILOT_OVERLAP_QUEUE,
    ):
        raise InvalidArgument("overlap: it contradicts allow_overlap; keep one of the two.")
    _plan(tx, autopilot)
    # Pausing must work even when what the autopilot names is gone.
    if not (autopilot.paused and autopilot.id):
        _check_names(tx, autopilot)
    autopilot.ClearField("missing")


def _plan(tx: Tx, autopilot: pb.Autopilot) -> None:
    autopilot.cron = " ".join(autopilot.cron.split())
    autopilot.timezone = autopilot.timezone and schedules.zone_name(autopilot.timezone)
    # A firing that is due and has not happened yet must survive an edit that leaves the schedule alone.
    first_planned = [times.micros(moment) - times.SECOND for moment in autopilot.next_times[:1]]
    planned = list(map(times.micros, autopilot.next_times))
    firing.plan_firings(tx, autopilot, min([tx.now, *first_planned]))
    if list(map(times.micros, autopilot.next_times)) != planned:
        firing.plan_firings(tx, autopilot, tx.now)


def _check_names(tx: Tx, autopilot: pb.Autopilot) -> None:
    workspace_id, gone = autopilot.workspace_id, known_missing(autopilot, "repository")
    repositories.resolve(
        tx, workspace_id, [ref for ref in autopilot.repositories if ref.url or ref.name not in gone]
    )
    if autopilot.agent and autopilot.agent not in known_missing(autopilot, "agent"):
        autopilot.agent = agents.CATALOG.find(tx, workspace_id, autopilot.agent).name
    if autopilot.workflow and autopilot.workflow not in known_missing(autopilot, "workflow"):
        autopilot.workflow = templates.CATALOG.find(tx, workspace_id, autopilot.workflow).name


def _carry_over(autopilot: pb.Autopilot, before: pb.Autopilot) -> None:
    if autopilot.spent.cap_told and autopilot.daily_budget != before.daily_budget:
        autopilot.spent.cap_told = False


_CHANGEABLE = """
    agent workflow prompt cron timezone mode repositories priority allow_overlap overlap paused
    firing_budget daily_budget events
"""
CATALOG = Catalog(
    AUTOPILOTS, tuple(_CHANGEABLE.split()), _prepare, changed=AutopilotChanged, carry_over=_carry_over
)


@rpc
def create_autopilot(
    tx: Tx, caller: Caller, request: pb.CreateAutopilotRequest
) -> pb.CreateAutopilotResponse:
    """Store a new autopilot."""
    return pb.CreateAutopilotResponse(autopilot=CATALOG.create(tx, caller.workspace_id, request.autopilot))


@rpc
def get_autopilot(tx: Tx, caller: Caller, request: pb.GetAutopilotRequest) -> pb.GetAutopilotResponse:
    """Give one autopilot."""
    response = pb.GetAutopilotResponse(autopilot=CATALOG.find(tx, caller.workspace_id, request.autopilot))
    show_missing(tx, [response.autopilot], _NAMED_KINDS)
    return response


@rpc
def list_autopilots(tx: Tx, caller: Caller, request: pb.ListAutopilotsRequest) -> pb.ListAutopilotsResponse:
    """Give a page of autopilots, oldest first."""
    found, token = CATALOG.page(tx, caller.workspace_id, request)
    response = pb.ListAutopilotsResponse(autopilots=found, next_page_token=token)
    show_missing(tx, response.autopilots, _NAMED_KINDS)
    return response


@rpc
def update_autopilot(
    tx: Tx, caller: Caller, request: pb.UpdateAutopilotRequest
) -> pb.UpdateAutopilotResponse:
    """Change an autopilot's settings."""
    given = pb.Autopilot.FromString(request.autopilot.SerializeToString())
    paths = checks.masked_paths(given, request.update_mask, CATALOG.changeable)
    # These are two spellings of one setting, so the one that is updated replaces the other.
    if len(untouched := [field for field in ("overlap", "allow_overlap") if field not in paths]) == 1:
        checks.copy_fields(pb.Autopilot(), given, untouched)
        paths += untouched
    autopilot = CATALOG.update(tx, caller.workspace_id, given, FieldMask(paths=paths))
    return pb.UpdateAutopilotResponse(autopilot=autopilot)


@rpc
def delete_autopilot(
    tx: Tx, caller: Caller, request: pb.DeleteAutopilotRequest
) -> pb.DeleteAutopilotResponse:
    """Delete an autopilot with its firings and its webhook. Its issues and tasks stay."""
    autopilot = CATALOG.find(tx, caller.workspace_id, request.autopilot)
    tx[QUEUED_FIRINGS].purge(QUEUED_FIRINGS.c.autopilot_id == autopilot.id)
    tx[RUNS].purge(RUNS.c.autopilot_id == autopilot.id)
    tx[WEBHOOKS].purge(WEBHOOKS.c.autopilot_id == autopilot.id)
    tx[AUTOPILOTS].delete(autopilot)
    return pb.DeleteAutopilotResponse()


@rpc
def trigger_autopilot(
    tx: Tx, caller: Caller, request: pb.TriggerAutopilotRequest
) -> pb.TriggerAutopilotResponse:
    """Fire an autopilot now, even while it is paused."""
    autopilot = CATALOG.find(tx, caller.workspace_id, request.autopilot)
    run = firing.fire(tx, autopilot, pb.AutopilotRun(trigger=pb.AUTOPILOT_TRIGGER_MANUAL), autopilot.prompt)
    return pb.TriggerAutopilotResponse(run=run)


@rpc
def list_autopilot_runs(
    tx: Tx, caller: Caller, request: pb.ListAutopilotRunsRequest
) -> pb.ListAutopilotRunsResponse:
    """Give a page of an autopilot's firings, newest first."""
    autopilot = CATALOG.find(tx, caller.workspace_id, request.autopilot)
    found, token = page(tx[RUNS], request, [RUNS.c.autopilot_id == autopilot.id], newest_first=True)
    return pb.ListAutopilotRunsResponse(runs=found, next_page_token=token)


@rpc
def preview_schedule(
    tx: Tx, caller: Caller, request: pb.PreviewScheduleRequest
) -> pb.PreviewScheduleResponse:
    """Say when a schedule would fire."""
    if not 0 <= request.count <= _MOST_PREVIEWED:
        raise InvalidArgument(f"count: it must be from 1 to {_MOST_PREVIEWED:,}.")
    after = times.micros(request.after_time) if request.HasField("after_time") else tx.now
    firings = schedules.next_firings(request.cron, request.timezone, after, request.count or 5)
    return pb.PreviewScheduleResponse(times=map(times.timestamp, firings))
