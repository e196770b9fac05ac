"""The tables of autopilots, their firings and their webhooks."""

from sqlalchemy import BigInteger

from taskyard.core.times import micros
from taskyard.internal.v1.records_pb2 import QueuedFiring, Webhook
from taskyard.task_store.db.kinds import Kind, Row, name_column
from taskyard.task_store.db.schema import Key, index, named_table, record_table
from taskyard.v1 import autopilot_pb2 as pb
from taskyard.v1 import event_pb2


def _autopilot_columns(autopilot: pb.Autopilot) -> Row:
    return {
        **name_column(autopilot),
        "due": micros(autopilot.next_times[0]) if autopilot.next_times else None,
    }


_autopilots = named_table("autopilots", due=BigInteger)
index(_autopilots, "due")
AUTOPILOTS = Kind(
    "autopilot",
    _autopilots,
    pb.Autopilot,
    _autopilot_columns,
    event_pb2.RECORD_KIND_AUTOPILOT,
    loop_columns=("due",),
)


def _run_columns(run: pb.AutopilotRun) -> Row:
    return {
        "autopilot_id": run.autopilot_id,
        "active_for": run.autopilot_id if run.status == pb.AUTOPILOT_RUN_STATUS_ACTIVE else None,
        "delivery_id": run.delivery_id or None,
        "issue_id": run.issue_id or None,
    }


_runs = record_table("autopilot_runs", autopilot_id=Key, active_for=Key, delivery_id=Key, issue_id=Key)
index(_runs, "issue_id")
index(_runs, "autopilot_id", "created")
index(_runs, "active_for")
index(_runs, "delivery_id", "autopilot_id")
RUNS = Kind("firing", _runs, pb.AutopilotRun, _run_columns, event_pb2.RECORD_KIND_AUTOPILOT_RUN)

_queued = record_table("queued_firings", autopilot_id=Key, due=BigInteger)
index(_queued, "autopilot_id", "created")
index(_queued, "due")
QUEUED_FIRINGS = Kind(
    "queued firing",
    _queued,
    QueuedFiring,
    lambda queued: {"autopilot_id": queued.autopilot_id, "due": micros(queued.due_time) or None},
    loop_columns=("due",),
)

WEBHOOKS = Kind(
    "webhook",
    record_table("webhooks", autopilot_id=Key),
    Webhook,
    lambda webhook: {"autopilot_id": webhook.autopilot_id},
)
