"""The scheduler's own calls to the task-store."""

from collections.abc import Awaitable
from typing import TypeVar

import grpc

from taskyard.core import times
from taskyard.core.errors import TaskyardError
from taskyard.core.leases import Window
from taskyard.internal.v1 import store_pb2 as pb
from taskyard.internal.v1.store_pb2_grpc import StoreServiceStub
from taskyard.rpc.auth import call_metadata
from taskyard.rpc.errors import from_rpc_error
from taskyard.scheduler.settings import SchedulerSettings

T = TypeVar("T")

STORE = "the task-store"

# With a very short window, a call that is merely slow under load must not count as failed.
_LEAST_PATIENCE_SECONDS = 5


def store_error(error: grpc.RpcError) -> TaskyardError:
    """Turn the failure of a call to the store into the error that our caller gets."""
    return from_rpc_error(error, STORE)


class Store:
    """The internal RPCs, called with the services' own token."""

    def __init__(self, channel: "grpc.aio.Channel", settings: SchedulerSettings) -> None:
        self._stub = StoreServiceStub(channel)
        self._metadata = call_metadata(settings.service_token[0])
        # Giving up on an answer after one margin leaves time to try another replica within the lease.
        self.patience = max(Window.of(settings.timings()).margin / times.SECOND, _LEAST_PATIENCE_SECONDS)

    def sync(self) -> "grpc.aio.StreamStreamCall[pb.SyncRequest, pb.SyncResponse]":
        """Open the call that carries all runtimes' streams."""
        return self._stub.Sync(metadata=self._metadata)

    def relay(self) -> "grpc.aio.StreamStreamCall[pb.RelayRequest, pb.RelayResponse]":
        """Open the call that carries small public calls in batches."""
        return self._stub.Relay(metadata=self._metadata)

    async def tick(self, request: pb.TickRequest) -> pb.TickResponse:
        """Have the store do what is due, and tell of late runtimes and near deadlines."""
        return await _answer(self._stub.Tick(request, metadata=self._metadata, timeout=self.patience))

    async def judge(self, request: pb.JudgeRequest) -> pb.JudgeResponse:
        """Have the store commit verdicts."""
        return await _answer(self._stub.Judge(request, metadata=self._metadata, timeout=self.patience))


async def _answer(call: Awaitable[T]) -> T:
    try:
        return await call
    except grpc.RpcError as error:
        raise store_error(error) from error
