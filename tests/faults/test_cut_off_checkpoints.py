"""Checkpoints whose way breaks at the worst moment."""

import asyncio
from types import SimpleNamespace

import grpc
import pytest

from taskyard.core.errors import FailedPrecondition, Unavailable
from taskyard.rpc.auth import call_metadata
from taskyard.rpc.channels import Endpoint
from taskyard.rpc.methods import public_methods
from taskyard.runtime_agent.files.store import Store
from taskyard.scheduler.relay import relay
from taskyard.v1.work_pb2 import Checkpoint, DownloadCheckpointRequest, UploadCheckpointRequest
from taskyard.v1.work_pb2_grpc import WorkServiceStub

# It is of no attempt, so the store's refusal shows that it arrived.
STRAY = Checkpoint(id="0" * 32, attempt={"task_id": "1" * 32, "number": 1})


@pytest.fixture
def breaking_cable(workspace, monkeypatch):
    """It breaks as the first upload is closed. The race is too rare to wait for, so its error is injected."""
    cable = workspace.cable(workspace.cluster.store.address)

    async def close(_call):
        monkeypatch.undo()
        cable.cut()
        cable.mend()
        raise grpc.aio.InternalError('Failed "execute_batch"')

    monkeypatch.setattr(grpc.aio._call.StreamUnaryCall, "_done_writing", close)
    return cable


def test_a_runtime_repeats_an_upload_that_breaks_as_it_is_closed(workspace, breaking_cable, tmp_path):
    async def upload():
        async with Endpoint(breaking_cable.address).aio_channel() as channel:
            await Store(channel, workspace.runtime_token).upload(STRAY, tmp_path)

    with pytest.raises(FailedPrecondition) as refusal:
        asyncio.run(upload())
    assert refusal.value.reason == "NOT_YOUR_ATTEMPT"


def test_a_scheduler_answers_an_upload_that_breaks_as_it_is_closed(workspace, breaking_cable):
    [method] = [method for method in public_methods() if method.name == "UploadCheckpoint"]
    metadata = call_metadata(workspace.runtime_token)
    context = SimpleNamespace(invocation_metadata=lambda: metadata, time_remaining=lambda: None)
    pieces = [UploadCheckpointRequest(checkpoint=STRAY).SerializeToString()]

    async def upload():
        async with Endpoint(breaking_cable.address).aio_channel() as channel:
            await relay(method, channel, batches=None).handle(pieces, context)

    with pytest.raises(Unavailable):
        asyncio.run(upload())


def test_a_store_that_stops_in_mid_write_logs_no_traceback(make_cluster):
    cluster = make_cluster()
    workspace = cluster.workspace()
    workspace.runtime()
    workspace.agent("coder", "import os\nPath('noise').write_bytes(os.urandom(2**20))")
    work = workspace.finished(workspace.submit().id).work
    part = work.repositories[0].bundle_part
    small_window = [("grpc.http2.bdp_probe", 0), ("grpc.http2.lookahead_bytes", 1024)]

    async def download():
        async with grpc.aio.insecure_channel(cluster.store.address, small_window) as channel:
            request = DownloadCheckpointRequest(checkpoint_id=work.checkpoint_id, part=part)
            call = WorkServiceStub(channel).DownloadCheckpoint(
                request, metadata=call_metadata(workspace.token)
            )
            await call.initial_metadata()  # the first chunk is on its way, and nobody reads it
            assert cluster.store.terminate() == 0

    asyncio.run(download())
    assert "Traceback" not in cluster.store.log
