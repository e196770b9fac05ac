"""Errors on the wire: a status code, a sentence, and an `ErrorInfo` with the reason."""

import asyncio
import contextlib
from collections.abc import Iterator
from typing import Any, NoReturn

import grpc
from google.rpc import error_details_pb2, status_pb2

from taskyard.core.errors import TaskyardError, Unavailable, error_for
from taskyard.core.text import shorten

DOMAIN = "taskyard"
_DETAILS_KEY = "grpc-status-details-bin"
# The sentence travels twice in the trailers, once percent-encoded, and clients refuse more than 8 KiB.
_MESSAGE_BYTES = 1500
# grpcio reports this when a call ends while we write to it. That always means a broken connection and never
# a refusal, because the store reads an upload to its end before it refuses it.
_CUT_IN_MID_WRITE = "Internal error from Core"


async def abort(context: "grpc.aio.ServicerContext[Any, Any]", error: TaskyardError) -> NoReturn:
    """End the call that is being served with this error."""
    code = grpc.StatusCode[error.code]
    status = status_pb2.Status(code=code.value[0], message=shorten(error.message, _MESSAGE_BYTES))
    status.details.add().Pack(error_details_pb2.ErrorInfo(domain=DOMAIN, reason=error.reason))
    if error.retry_after:
        retry = error_details_pb2.RetryInfo()
        retry.retry_delay.FromNanoseconds(int(error.retry_after * 1e9))
        status.details.add().Pack(retry)
    try:
        await context.abort(code, status.message, ((_DETAILS_KEY, status.SerializeToString()),))
    except grpc.aio.InternalError:
        # The caller has left, or a write is unfinished. No status can be sent, so the call is cancelled.
        raise asyncio.CancelledError from None


@contextlib.contextmanager
def until_call_is_cancelled() -> Iterator[None]:
    """End the block quietly if its gRPC call is cancelled, and the task that runs it is not.

    When a read or a write times out, gRPC cancels the whole call. Another task that uses the call then gets
    a `CancelledError`, which would pass every handler of errors and end the service.
    """
    try:
        yield
    except asyncio.CancelledError:
        if (task := asyncio.current_task()) and task.cancelling():
            raise


def cut_off(peer: str) -> Unavailable:
    """The error for a call to `peer` that broke off without a status. It is safe to try again."""
    return Unavailable(f"The call to {peer} was cut off; try again.", "UNREACHABLE")


def from_rpc_error(error: grpc.RpcError, peer: str) -> TaskyardError:
    """Turn a failed gRPC call into our error. `peer` names the callee: "the scheduler at ADDRESS"."""
    code, details = error.code().name, error.details() or ""
    trailers: Any = error.trailing_metadata() or ()
    for key, value in trailers:
        if key == _DETAILS_KEY:
            info, retry = error_details_pb2.ErrorInfo(), error_details_pb2.RetryInfo()
            packed = status_pb2.Status.FromString(value).details
            if any(detail.Unpack(info) for detail in packed):
                refusal = error_for(code, details, info.reason)
                if any(detail.Unpack(retry) for detail in packed):
                    refusal.retry_after = retry.retry_delay.ToNanoseconds() / 1e9
                return refusal
    if code == "UNAVAILABLE":
        cause = details.rpartition("last error: ")[2].removeprefix("UNKNOWN: ")
        return Unavailable(f"Cannot reach {peer} ({cause}); check that it is running.", "UNREACHABLE")
    if code == "CANCELLED" or details == _CUT_IN_MID_WRITE:  # A server cancels calls as it stops.
        return cut_off(peer)
    if code == "DEADLINE_EXCEEDED":
        return error_for(code, f"No answer came from {peer} in time; try again.")
    return error_for(code, details)
