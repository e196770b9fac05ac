"""One exchange with a scheduler: what its runtimes said, and what to tell them."""

import asyncio
from collections.abc import Iterable

import structlog

from taskyard.core.errors import ResourceExhausted, TaskyardError, Unavailable
from taskyard.internal.v1 import store_pb2 as pb
from taskyard.task_store.db.database import Database
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.runtimes import presence, reports
from taskyard.task_store.runtimes.dispatch import dispatch
from taskyard.task_store.tasks.lifecycle import claim_id
from taskyard.v1.common_pb2 import AttemptRef
from taskyard.v1.runtime_stream_pb2 import AttachResponse, ReportAck, ReportAcks

log = structlog.get_logger()


async def sync(database: Database, request: pb.SyncRequest, max_checkpoint_bytes: int) -> pb.SyncResponse:
    """Each uplink is a write of its own, so a bad one ends only its stream. They share a commit."""

    def receive(uplink: pb.Uplink) -> asyncio.Future[pb.Downlink]:
        return database.write(lambda tx: _receive(tx, request, uplink, max_checkpoint_bytes))

    prepared = database.write(lambda tx: _read_ahead(tx, request.uplinks))
    received = [receive(uplink) for uplink in request.uplinks]
    dispatched = database.write(lambda tx: _dispatch(tx, request))
    await asyncio.gather(prepared, *received, dispatched, return_exceptions=True)

    response = pb.SyncResponse()
    for uplink, outcome in zip(request.uplinks, received, strict=True):
        error = outcome.exception()
        if isinstance(error, Unavailable | ResourceExhausted):
            raise error
        response.downlinks.append(_refusal(uplink, error) if error else outcome.result())
    response.MergeFrom(dispatched.result())
    return response


def _refusal(uplink: pb.Uplink, error: BaseException) -> pb.Downlink:
    if not isinstance(error, TaskyardError):
        log.error("cannot apply what a runtime sent", runtime_id=uplink.runtime_id, exc_info=error)
        error = TaskyardError(
            "The task-store could not apply what this runtime sent; its log has the details."
        )
    return pb.Downlink(
        stream=uplink.stream, refusal=pb.Refusal(code=error.code, reason=error.reason, message=error.message)
    )


def _read_ahead(tx: Tx, uplinks: Iterable[pb.Uplink]) -> None:
    """Read in a few queries what the uplinks would ask for one by one."""
    runtime_ids = [uplink.runtime_id for uplink in uplinks]
    tx.links.load(runtime_ids)
    tx.runtimes.load(uplink.runtime_id for uplink in uplinks if uplink.HasField("heartbeat"))
    reported = [report for uplink in uplinks for report in uplink.reports if report.attempt.task_id.isalnum()]
    tx.claims.load(claim_id(report.attempt) for report in reported)
    tasks = tx.tasks.load(report.attempt.task_id for report in reported if not report.HasField("log"))
    tx.lines.load(task.line_id for task in tasks)


def _receive(tx: Tx, request: pb.SyncRequest, uplink: pb.Uplink, max_checkpoint_bytes: int) -> pb.Downlink:
    tx.timings = request.timings
    downlink = pb.Downlink(stream=uplink.stream)
    if uplink.HasField("hello"):
        downlink.messages.add(welcome=presence.hello(tx, request.exchange_id, uplink, max_checkpoint_bytes))
        return downlink
    link = presence.current_link(tx, request.exchange_id, uplink)
    if uplink.HasField("heartbeat"):
        downlink.messages.extend(presence.heartbeat(tx, link, uplink.heartbeat))
    acks: dict[tuple[str, int], int] = {}
    for report in uplink.reports:
        reports.apply(tx, link, report)
        key = (report.attempt.task_id, report.attempt.number)
        acks[key] = max(acks.get(key, 0), report.sequence)
    if acks:
        downlink.messages.add(
            report_acks=ReportAcks(
                acks=[
                    ReportAck(attempt=AttemptRef(task_id=task_id, number=number), sequence=sequence)
                    for (task_id, number), sequence in acks.items()
                ]
            )
        )
    if uplink.closed:
        presence.closed(tx, link)
    return downlink


def _dispatch(tx: Tx, request: pb.SyncRequest) -> pb.SyncResponse:
    tx.timings = request.timings
    response = pb.SyncResponse()

    def send(runtime_id: str, message: AttachResponse) -> None:
        response.downlinks.add(stream=tx.links[runtime_id].stream, messages=[message])

    if request.dispatch or tx.news.work:
        response.more = dispatch(tx, request.exchange_id, send)
    return response
