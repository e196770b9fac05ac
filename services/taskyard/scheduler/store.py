"""The scheduler's own calls to the task-store."""

import grpc

from taskyard.core.errors import TaskyardError
from taskyard.internal.v1 import store_pb2 as pb
from taskyard.internal.v1.store_pb2_grpc import StoreServiceStub
from taskyard.rpc.auth import call_metadata
from taskyard.rpc.errors import from_rpc_error
from taskyard.scheduler.settings import SchedulerSettings

STORE = "the task-store"


def store_error(error: grpc.RpcError) -> TaskyardError:
    return from_rpc_error(error, STORE)


class Store:
    def __init__(self, channel: "grpc.aio.Channel", settings: SchedulerSettings) -> None:
        self._stub = StoreServiceStub(channel)
        self._metadata = call_metadata(settings.service_token[0])
        # In time to try another replica within the window, but not so soon that load looks like failure.
        self.patience = min(max(settings.offline_after.total_seconds() / 4, 5), 15)

    def sync(self) -> "grpc.aio.StreamStreamCall[pb.SyncRequest, pb.SyncResponse]":
        return self._stub.Sync(metadata=self._metadata)

    async def tick(self, request: pb.TickRequest) -> pb.TickResponse:
        try:
            return await self._stub.Tick(request, metadata=self._metadata, timeout=self.patience)
        except grpc.RpcError as error:
            raise store_error(error) from error
