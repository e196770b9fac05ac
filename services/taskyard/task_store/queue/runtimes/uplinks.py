"""Applies what came up one runtime's stream, and says what to answer."""

from collections.abc import Iterable, Sequence

import structlog

from taskyard.core import names
from taskyard.core.errors import Aborted, TaskyardError, Unauthenticated
from taskyard.internal.v1 import store_pb2 as pb
from taskyard.task_store.access.tables import CREDENTIALS
from taskyard.task_store.db.set_aside import blaming
from taskyard.task_store.db.tables import SET_ASIDE
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue.claims import claim_id
from taskyard.task_store.queue.runtimes import heartbeats, presence, reports
from taskyard.task_store.queue.tables import CLAIMS, LINES, PRESENCES, RUNTIMES, TASKS
from taskyard.v1.runtime_stream_pb2 import AttachResponse, Report, ReportAck, ReportAcks

log = structlog.get_logger()


def is_routine(uplink: pb.Uplink) -> bool:
    """Whether it holds nothing but a heartbeat and log lines, which seldom need a turn."""
    ends = uplink.HasField("hello") or uplink.closed
    return not ends and all(report.HasField("log") for report in uplink.reports)


def read_ahead(tx: Tx, uplinks: Sequence[pb.Uplink]) -> None:
    """Read in a few queries what the uplinks would ask for one by one."""
    new_ids = list(filter(names.is_runtime_id, (uplink.hello.runtime_id for uplink in uplinks)))
    present = tx[PRESENCES].load([*new_ids, *(uplink.runtime_id for uplink in uplinks)])
    tx[RUNTIMES].load([*new_ids, *(uplink.runtime_id for uplink in uplinks if uplink.HasField("heartbeat"))])
    tx[CREDENTIALS].load(each.credential_id for each in present)
    reported = [report for uplink in uplinks for report in uplink.reports if report.attempt.task_id.isalnum()]
    tx[CLAIMS].load(claim_id(report.attempt) for report in reported)
    tasks = tx[TASKS].load(report.attempt.task_id for report in reported if not report.HasField("log"))
    tx[LINES].load(task.line_id for task in tasks)


def receive(tx: Tx, exchange_id: str, uplink: pb.Uplink, *, with_heartbeat: bool) -> list[AttachResponse]:
    """Apply all that follows a hello, and return the answers. Log lines alone need no turn."""
    if not (present := presence.current(tx, exchange_id, uplink)):
        raise presence.replaced()
    answers = []
    if with_heartbeat and uplink.HasField("heartbeat"):
        answers += heartbeats.reconcile(tx, present, uplink.heartbeat)
    for report in uplink.reports:
        if report.HasField("log"):
            reports.apply(tx, present, report)
        elif not _is_set_aside(tx, claim_id(report.attempt)):
            with blaming(CLAIMS, claim_id(report.attempt)):
                reports.apply(tx, present, report)
    if uplink.reports:
        answers.append(AttachResponse(report_acks=_acks(uplink.reports)))
    if uplink.closed:
        presence.closed(tx, present)
    return answers


def _is_set_aside(tx: Tx, claim: str) -> bool:
    """Whether an attempt's reports are passed over. Refusing one would only have it sent again and again."""
    # The first answer is nearly always no, and is remembered between turns, which spares a query per attempt.
    has_any = tx[SET_ASIDE].first(workspace_id=tx.workspace_id)
    return bool(has_any and tx[SET_ASIDE].get(f"{CLAIMS.table.name}/{claim}"))


def _acks(received: Iterable[Report]) -> ReportAcks:
    acks: dict[str, ReportAck] = {}
    for report in received:
        ack = acks.setdefault(claim_id(report.attempt), ReportAck(attempt=report.attempt))
        ack.sequence = max(ack.sequence, report.sequence)
    return ReportAcks(acks=acks.values())


def refusal(uplink: pb.Uplink, error: BaseException) -> pb.Downlink:
    """End the stream that an uplink came by. An error that is not the runtime's fault is also logged."""
    is_its_fault = uplink.HasField("hello") or isinstance(error, Aborted | Unauthenticated)
    if not (isinstance(error, TaskyardError) and is_its_fault):
        log.error("cannot apply what a runtime sent", runtime_id=uplink.runtime_id, exc_info=error)
        error = TaskyardError(
            "The task-store could not apply what this runtime sent; its log has the details."
        )
    return pb.Downlink(
        stream=uplink.stream, refusal=pb.Refusal(code=error.code, reason=error.reason, message=error.message)
    )
