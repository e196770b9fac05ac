"""The calls on autopilots and their schedules."""

from taskyard.core import limits, schedules, times
from taskyard.core.errors import InvalidArgument
from taskyard.task_store.access import agents, repositories
from taskyard.task_store.autopilots import firing
from taskyard.task_store.autopilots.tables import AUTOPILOTS, RUNS, WEBHOOKS
from taskyard.task_store.calls import checks
from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.calls.catalog import Catalog
from taskyard.task_store.calls.handlers import rpc
from taskyard.task_store.db.paging import page
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.workflows import templates
from taskyard.v1 import autopilot_pb2 as pb

_PROMPT_BYTES = limits.PROMPT_BYTES // 4  # leaves room for a webhook's payload
_MOST_PREVIEWED = 1000


def _prepare(tx: Tx, autopilot: pb.Autopilot) -> None:
    if bool(autopilot.agent) == bool(autopilot.workflow):
        raise InvalidArgument("agent: an autopilot needs an agent or a workflow, and not both.")
    if autopilot.workflow and autopilot.mode == pb.AUTOPILOT_MODE_RUN:
        raise InvalidArgument("mode: a workflow runs on an issue, so the mode must be issue.")
    checks.text("prompt", autopilot.prompt, _PROMPT_BYTES, required=bool(autopilot.agent))
    checks.priority(autopilot.priority)
    autopilot.cron = " ".join(autopilot.cron.split())
    autopilot.timezone = autopilot.timezone and schedules.zone_name(autopilot.timezone)
    # A firing that is due and has not happened yet must survive an edit.
    first_planned = [times.micros(moment) - times.SECOND for moment in autopilot.next_times[:1]]
    planned = list(map(times.micros, autopilot.next_times))
    firing.plan_firings(tx, autopilot, min([tx.now, *first_planned]))
    if list(map(times.micros, autopilot.next_times)) != planned:
        firing.plan_firings(tx, autopilot, tx.now)
    if autopilot.paused and autopilot.id:  # pausing must work, also when its agent is gone
        return
    repositories.resolve(tx, autopilot.workspace_id, autopilot.repositories)
    if autopilot.agent:
        autopilot.agent = agents.CATALOG.find(tx, autopilot.workspace_id, autopilot.agent).name
    else:
        autopilot.workflow = templates.CATALOG.find(tx, autopilot.workspace_id, autopilot.workflow).name


CATALOG = Catalog(
    AUTOPILOTS,
    (
        "agent",
        "workflow",
        "prompt",
        "cron",
        "timezone",
        "mode",
        "repositories",
        "priority",
        "allow_overlap",
        "paused",
    ),
    _prepare,
)


@rpc
def create_autopilot(
    tx: Tx, caller: Caller, request: pb.CreateAutopilotRequest
) -> pb.CreateAutopilotResponse:
    return pb.CreateAutopilotResponse(autopilot=CATALOG.create(tx, caller.workspace_id, request.autopilot))


@rpc
def get_autopilot(tx: Tx, caller: Caller, request: pb.GetAutopilotRequest) -> pb.GetAutopilotResponse:
    return pb.GetAutopilotResponse(autopilot=CATALOG.find(tx, caller.workspace_id, request.autopilot))


@rpc
def list_autopilots(tx: Tx, caller: Caller, request: pb.ListAutopilotsRequest) -> pb.ListAutopilotsResponse:
    found, token = CATALOG.page(tx, caller.workspace_id, request)
    return pb.ListAutopilotsResponse(autopilots=found, next_page_token=token)


@rpc
def update_autopilot(
    tx: Tx, caller: Caller, request: pb.UpdateAutopilotRequest
) -> pb.UpdateAutopilotResponse:
    autopilot = CATALOG.update(tx, caller.workspace_id, request.autopilot, request.update_mask)
    return pb.UpdateAutopilotResponse(autopilot=autopilot)


@rpc
def delete_autopilot(
    tx: Tx, caller: Caller, request: pb.DeleteAutopilotRequest
) -> pb.DeleteAutopilotResponse:
    autopilot = CATALOG.find(tx, caller.workspace_id, request.autopilot)
    tx[RUNS].purge(RUNS.c.autopilot_id == autopilot.id)
    tx[WEBHOOKS].purge(WEBHOOKS.c.autopilot_id == autopilot.id)
    tx[AUTOPILOTS].delete(autopilot)
    return pb.DeleteAutopilotResponse()


@rpc
def trigger_autopilot(
    tx: Tx, caller: Caller, request: pb.TriggerAutopilotRequest
) -> pb.TriggerAutopilotResponse:
    autopilot = CATALOG.find(tx, caller.workspace_id, request.autopilot)
    run = firing.fire(tx, autopilot, pb.AutopilotRun(trigger=pb.AUTOPILOT_TRIGGER_MANUAL), autopilot.prompt)
    return pb.TriggerAutopilotResponse(run=run)


@rpc
def list_autopilot_runs(
    tx: Tx, caller: Caller, request: pb.ListAutopilotRunsRequest
) -> pb.ListAutopilotRunsResponse:
    autopilot = CATALOG.find(tx, caller.workspace_id, request.autopilot)
    found, token = page(tx[RUNS], request, [RUNS.c.autopilot_id == autopilot.id], newest_first=True)
    return pb.ListAutopilotRunsResponse(runs=found, next_page_token=token)


@rpc
def preview_schedule(
    tx: Tx, caller: Caller, request: pb.PreviewScheduleRequest
) -> pb.PreviewScheduleResponse:
    if not 0 <= request.count <= _MOST_PREVIEWED:
        raise InvalidArgument(f"count: it must be from 1 to {_MOST_PREVIEWED:,}.")
    after = times.micros(request.after_time) if request.HasField("after_time") else tx.now
    firings = schedules.next_firings(request.cron, request.timezone, after, request.count or 5)
    return pb.PreviewScheduleResponse(times=map(times.timestamp, firings))
