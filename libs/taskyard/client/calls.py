"""What every call gets: the token, a request ID, a deadline, retries and Taskyard's own errors."""

import copy
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import grpc
import tenacity

from taskyard.core.errors import Cancelled, TaskyardError, Unavailable
from taskyard.rpc import tracing
from taskyard.rpc.auth import Metadata
from taskyard.rpc.errors import from_rpc_error

BACKOFF = tenacity.wait_random_exponential(multiplier=0.05, max=1)


def _may_pass(error: BaseException) -> bool:
    return isinstance(error, Unavailable) or (isinstance(error, TaskyardError) and error.retry_after > 0)


def _pause(state: tenacity.RetryCallState) -> float:
    """Back off, on top of any time that a rate limit asks for."""
    error = state.outcome.exception() if state.outcome else None
    return BACKOFF(state) + float(getattr(error, "retry_after", 0))


def _with_request_id(request: Any) -> Any:
    if getattr(request, "request_id", None) != "":
        return request
    # A caller who sends the same object again means a second change, so theirs must not keep the ID.
    stamped = copy.copy(request)
    stamped.request_id = uuid.uuid4().hex
    return stamped


@dataclass
class Calls:
    """Stands in for the gRPC channel that the generated stubs are built on.

    A stub asks its channel for a callable for each RPC. These add what every call gets.
    """

    channel: grpc.Channel
    peer: str
    metadata: Metadata
    timeout: float
    retry_for: float
    closed: bool = False

    def close(self) -> None:
        """Close the channel. Calls that are under way end with `Cancelled`."""
        self.closed = True
        self.channel.close()

    def unary_unary(self, path: str, **codecs: Any) -> Callable[..., Any]:
        """A callable for a plain call. It retries under one request ID through outages and rate limits."""
        method = self.channel.unary_unary(path, **codecs)

        def send(request: Any, timeout: float) -> Any:
            with tracing.call(path, "client"), self._our_errors():
                return method(request, timeout, tracing.with_parent(self.metadata))

        def call(request: Any, timeout: float = self.timeout) -> Any:
            retrying = tenacity.Retrying(
                retry=tenacity.retry_if_exception(_may_pass),
                stop=tenacity.stop_after_delay(min(self.retry_for, timeout)),
                wait=_pause,
                reraise=True,
            )
            return retrying(send, _with_request_id(request), timeout)

        return call

    def stream_unary(self, path: str, **codecs: Any) -> Callable[..., Any]:
        """A callable for an upload. It does not retry, because its requests can be read only once."""
        method = self.channel.stream_unary(path, **codecs)

        def call(requests: Iterator[Any], timeout: float | None = None) -> Any:
            with self._our_errors():
                return method(requests, timeout, self.metadata)

        return call

    def unary_stream(self, path: str, **codecs: Any) -> Callable[..., Iterator[Any]]:
        """A callable for a stream of responses. Closing its iterator cancels the call."""
        method = self.channel.unary_stream(path, **codecs)

        def call(request: Any, timeout: float | None = None) -> Iterator[Any]:
            with self._our_errors():
                stream: Any = method(request, timeout, self.metadata)
                try:
                    yield from stream
                finally:
                    stream.cancel()

        return call

    @contextmanager
    def _our_errors(self) -> Iterator[None]:
        try:
            yield
        except (grpc.RpcError, ValueError) as error:  # A closed channel raises ValueError.
            if self.closed:
                raise Cancelled("The client has been closed.") from error
            if isinstance(error, grpc.RpcError):
                raise from_rpc_error(error, self.peer) from error
            raise
