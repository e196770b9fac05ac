"""The scheduler's own calls to the task-store."""

from collections.abc import AsyncIterator

import grpc

from taskyard.core.errors import TaskyardError
from taskyard.internal.v1 import store_pb2 as pb
from taskyard.internal.v1.store_pb2_grpc import StoreServiceStub
from taskyard.rpc.auth import call_metadata
from taskyard.rpc.errors import from_rpc_error
from taskyard.scheduler.settings import SchedulerSettings


def store_error(error: grpc.RpcError) -> TaskyardError:
    return from_rpc_error(error, "the task-store")


class Store:
    def __init__(self, channel: "grpc.aio.Channel", settings: SchedulerSettings) -> None:
        self._stub = StoreServiceStub(channel)
        self._metadata = call_metadata(settings.service_token[0])
        # In time to try another replica within the window, but not so soon that load looks like failure.
        self._timeout = min(max(settings.offline_after.total_seconds() / 4, 5), 15)

    async def sync(self, request: pb.SyncRequest) -> pb.SyncResponse:
        try:
            return await self._stub.Sync(request, metadata=self._metadata, timeout=self._timeout)
        except grpc.RpcError as error:
            raise store_error(error) from error

    async def tick(self, request: pb.TickRequest) -> pb.TickResponse:
        try:
            return await self._stub.Tick(request, metadata=self._metadata, timeout=self._timeout)
        except grpc.RpcError as error:
            raise store_error(error) from error

    async def signals(self, exchange_id: str) -> AsyncIterator[pb.WatchSignalsResponse]:
        call = self._stub.WatchSignals(
            pb.WatchSignalsRequest(exchange_id=exchange_id), metadata=self._metadata
        )
        try:
            async for signal in call:
                yield signal
        except grpc.RpcError as error:
            raise store_error(error) from error
        finally:
            call.cancel()
