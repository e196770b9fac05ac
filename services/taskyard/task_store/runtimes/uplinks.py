"""Applies what came up one runtime's stream, and says what to answer."""

from collections.abc import Iterable

import structlog

from taskyard.core.errors import Aborted, TaskyardError, Unauthenticated
from taskyard.internal.v1 import store_pb2 as pb
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.runtimes import presence, reports
from taskyard.task_store.tasks.lifecycle import claim_id
from taskyard.v1.runtime_stream_pb2 import AttachResponse, ReportAck, ReportAcks

log = structlog.get_logger()


def refusal(uplink: pb.Uplink, error: BaseException) -> pb.Downlink:
    is_its_fault = uplink.HasField("hello") or isinstance(error, Aborted | Unauthenticated)
    if not (isinstance(error, TaskyardError) and is_its_fault):
        log.error("cannot apply what a runtime sent", runtime_id=uplink.runtime_id, exc_info=error)
        error = TaskyardError(
            "The task-store could not apply what this runtime sent; its log has the details."
        )
    return pb.Downlink(
        stream=uplink.stream, refusal=pb.Refusal(code=error.code, reason=error.reason, message=error.message)
    )


def read_ahead(tx: Tx, uplinks: Iterable[pb.Uplink]) -> None:
    """Read in a few queries what the uplinks would ask for one by one."""
    runtime_ids = [uplink.runtime_id for uplink in uplinks]
    tx.links.load(runtime_ids)
    tx.runtimes.load(uplink.runtime_id for uplink in uplinks if uplink.HasField("heartbeat"))
    reported = [report for uplink in uplinks for report in uplink.reports if report.attempt.task_id.isalnum()]
    tx.claims.load(claim_id(report.attempt) for report in reported)
    tasks = tx.tasks.load(report.attempt.task_id for report in reported if not report.HasField("log"))
    tx.lines.load(task.line_id for task in tasks)


def receive(tx: Tx, exchange_id: str, uplink: pb.Uplink, max_checkpoint_bytes: int) -> list[AttachResponse]:
    if uplink.HasField("hello"):
        return [AttachResponse(welcome=presence.hello(tx, exchange_id, uplink, max_checkpoint_bytes))]
    link = presence.current_link(tx, exchange_id, uplink)
    answers = presence.heartbeat(tx, link, uplink.heartbeat) if uplink.HasField("heartbeat") else []
    acks: dict[str, ReportAck] = {}
    for report in uplink.reports:
        reports.apply(tx, link, report)
        ack = acks.setdefault(claim_id(report.attempt), ReportAck(attempt=report.attempt))
        ack.sequence = max(ack.sequence, report.sequence)
    if acks:
        answers.append(AttachResponse(report_acks=ReportAcks(acks=acks.values())))
    if uplink.closed:
        presence.closed(tx, link)
    return answers
