"""Passing sealed git credentials from the connector to a runtime. A loan is kept only while it is awaited."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from typing import TypeVar

from google.protobuf.duration_pb2 import Duration

from taskyard.core import limits, names, times
from taskyard.core import tasks as rules
from taskyard.core.errors import FailedPrecondition, InvalidArgument, TaskyardError
from taskyard.core.forges.addresses import path_on_forge
from taskyard.core.text import headline
from taskyard.task_store.access import forges, repositories
from taskyard.task_store.calls import checks
from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.calls.handlers import Stream, rpc, streaming_rpc
from taskyard.task_store.calls.watching import LOOK_AGAIN_SECONDS
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.forges.tables import LOANS
from taskyard.task_store.queue.sources import source_of
from taskyard.task_store.queue.tasks.queries import attempt_on
from taskyard.v1 import credential_pb2 as pb
from taskyard.v1.task_pb2 import Task

T = TypeVar("T")

_LONGEST_WAIT = 30 * times.SECOND  # Proxies end calls that are silent for a minute.
_KEY_BYTES = 32
_PULLED_AT_ONCE = 100


def _topic(forge_id: str) -> str:
    return f"loans:{forge_id}"


async def _wait_for(stream: Stream, topic: str, wait: Duration, read: Callable[[Tx, Caller], T]) -> T:
    """Read again at each news of the topic, until something is found or the time is up."""
    until = time.monotonic() + min(times.micros(wait), _LONGEST_WAIT) / times.SECOND
    with stream.database.hub.watching(topic) as woken:
        while not (found := await stream.read(read)) and (left := until - time.monotonic()) > 0:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(woken.wait(), min(left, LOOK_AGAIN_SECONDS))
            woken.clear()
        return found


def _live_task(tx: Tx, caller: Caller, request: pb.BorrowCredentialRequest) -> Task:
    if found := attempt_on(tx, caller.workspace_id, request.runtime_id, request.attempt):
        task, attempt = found
        if task.status in (rules.DISPATCHED, rules.RUNNING) and attempt.number == len(task.attempts):
            return task
    raise FailedPrecondition("That attempt is not live on that runtime.", "NOT_YOUR_ATTEMPT")


def _ask(tx: Tx, caller: Caller, request: pb.BorrowCredentialRequest) -> tuple[pb.Loan, str]:
    """Store the request, and return it with the repository's web address."""
    task = _live_task(tx, caller, request)
    known = (repositories.with_settings(tx, task.workspace_id, ref) for ref in task.repositories)
    if not (repository := next((r for r in known if r.name == request.repository and r.forge), None)):
        raise FailedPrecondition(
            f"The task has no repository {headline(request.repository)!r} on a forge.", "NO_CREDENTIAL"
        )
    forge = forges.CATALOG.find(tx, task.workspace_id, repository.forge)
    loan = pb.Loan(
        workspace_id=task.workspace_id,
        forge_id=forge.id,
        path=path_on_forge(forge.url, repository.url),
        write=(repository.push or repository.pull_request) and source_of(tx, task).terms(tx, task).publishes,
        public_key=request.public_key,
    )
    # A store that was killed while a runtime waited has left its loan behind.
    tx[LOANS].purge(LOANS.c.workspace_id == task.workspace_id, LOANS.c.created < tx.now - 2 * _LONGEST_WAIT)
    tx.news.topics.add(_topic(forge.id))
    return tx[LOANS].add(loan), f"{forge.url}/{loan.path}.git"


@streaming_rpc
async def borrow_credential(
    stream: Stream, request: pb.BorrowCredentialRequest
) -> pb.BorrowCredentialResponse:
    """Ask the connector for a credential to one of a live attempt's repositories, and wait for it."""
    await stream.read(lambda tx, caller: _live_task(tx, caller, request))
    if len(request.public_key) != _KEY_BYTES:
        raise InvalidArgument(f"public_key: give an X25519 key of {_KEY_BYTES} bytes.")
    loan, url = await stream.write(lambda tx, caller: _ask(tx, caller, request))

    def answer(tx: Tx, caller: Caller) -> bytes:
        _live_task(tx, caller, request)
        found = tx[LOANS].get(loan.id) or pb.Loan()
        if found.refusal:
            raise FailedPrecondition(found.refusal, "NO_CREDENTIAL")
        return found.sealed

    try:
        sealed = await _wait_for(stream, loan.id, request.wait, answer)
        return pb.BorrowCredentialResponse(sealed=sealed, url=url)
    finally:
        with contextlib.suppress(TaskyardError):
            await stream.database.write(loan.workspace_id, lambda tx: tx[LOANS].purge(LOANS.c.id == loan.id))


@streaming_rpc
async def pull_loans(stream: Stream, request: pb.PullLoansRequest) -> pb.PullLoansResponse:
    """Give a forge's unanswered loans, waiting a while for one."""
    forge = await stream.read(lambda tx, caller: forges.CATALOG.find(tx, caller.workspace_id, request.forge))

    def unanswered(tx: Tx, _caller: Caller) -> list[pb.Loan]:
        wanted = LOANS.c.waits_for == forge.id, LOANS.c.created >= tx.now - _LONGEST_WAIT
        return tx[LOANS].where(*wanted, order=[LOANS.c.created], limit=_PULLED_AT_ONCE)

    return pb.PullLoansResponse(loans=await _wait_for(stream, _topic(forge.id), request.wait, unanswered))


@rpc
def answer_loan(tx: Tx, caller: Caller, request: pb.AnswerLoanRequest) -> pb.AnswerLoanResponse:
    """Hand the connector's answer to the runtime, if that still waits for one."""
    if bool(request.sealed) == bool(request.refusal):
        raise InvalidArgument("Give either `sealed` or `refusal`.")
    checks.size("sealed", len(request.sealed), 16 * limits.KIB)
    checks.text("refusal", request.refusal, limits.FAILURE_MESSAGE_BYTES)
    loan = tx[LOANS].get(request.loan) if names.is_id(request.loan) else None
    if loan and loan.workspace_id == caller.workspace_id and not (loan.sealed or loan.refusal):
        loan.sealed, loan.refusal = request.sealed, request.refusal
        tx[LOANS].updated(loan)
    return pb.AnswerLoanResponse()
