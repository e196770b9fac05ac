"""What every call gets: the token, a request ID, a deadline, retries and Taskyard's own errors."""

import copy
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import grpc
import tenacity

from taskyard.core.errors import Unavailable
from taskyard.rpc.auth import Metadata
from taskyard.rpc.errors import from_rpc_error

BACKOFF = tenacity.wait_random_exponential(multiplier=0.05, max=1)


def _with_request_id(request: Any) -> Any:
    if getattr(request, "request_id", None) != "":
        return request
    stamped = copy.copy(request)  # the caller may send theirs again, and mean a second change
    stamped.request_id = uuid.uuid4().hex
    return stamped


@dataclass(frozen=True)
class Calls:
    """Takes the place of the channel beneath the generated stubs, which ask it for each method."""

    channel: grpc.Channel
    peer: str
    metadata: Metadata
    timeout: float
    retry_for: float

    def unary_unary(self, path: str, **codecs: Any) -> Callable[..., Any]:
        def call(request: Any, timeout: float = self.timeout) -> Any:
            retrying = tenacity.Retrying(
                retry=tenacity.retry_if_exception_type(Unavailable),
                stop=tenacity.stop_after_delay(min(self.retry_for, timeout)),
                wait=BACKOFF,
                reraise=True,
            )
            method = self.channel.unary_unary(path, **codecs)
            return retrying(self._send, method, _with_request_id(request), timeout)

        return call

    def stream_unary(self, path: str, **codecs: Any) -> Callable[..., Any]:
        def call(requests: Iterator[Any], timeout: float | None = None) -> Any:
            return self._send(self.channel.stream_unary(path, **codecs), requests, timeout)

        return call

    def unary_stream(self, path: str, **codecs: Any) -> Callable[..., Iterator[Any]]:
        def call(request: Any, timeout: float | None = None) -> Iterator[Any]:
            method: Any = self.channel.unary_stream(path, **codecs)
            stream = method(request, timeout=timeout, metadata=self.metadata)
            try:
                yield from stream
            except grpc.RpcError as error:
                raise from_rpc_error(error, self.peer) from error
            finally:
                stream.cancel()

        return call

    def _send(self, method: Any, request: Any, timeout: float | None) -> Any:
        try:
            return method(request, timeout=timeout, metadata=self.metadata)
        except grpc.RpcError as error:
            raise from_rpc_error(error, self.peer) from error
