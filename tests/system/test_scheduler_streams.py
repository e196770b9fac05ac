"""The runtime stream at its limits, spoken by hand to a real scheduler."""

import queue
from contextlib import contextmanager

import grpc
import pytest

from taskyard.rpc.auth import call_metadata
from taskyard.rpc.channels import Endpoint
from taskyard.v1.runtime_stream_pb2 import AttachRequest
from taskyard.v1.runtime_stream_pb2_grpc import RuntimeStreamServiceStub
from tests.support.waiting import eventually


@contextmanager
def attached(workspace, token=None, **hello):
    hello = {"runtime_id": f"by-hand-{workspace.name}", "providers": [{"name": "claude", "state": 1}]} | hello
    requests = queue.SimpleQueue()
    requests.put(AttachRequest(hello=hello))
    with Endpoint(workspace.cluster.address).channel() as channel:
        metadata = call_metadata(token or workspace.runtime_token)
        try:
            yield (
                requests,
                RuntimeStreamServiceStub(channel).Attach(iter(requests.get, None), metadata=metadata),
            )
        finally:
            requests.put(None)


def test_a_full_runtimes_largest_assignments_are_all_sent_again(workspace):
    workspace.create_agent("wide", provider="claude", max_concurrent=20)
    submitted = {workspace.submit("wide", "x" * 2**20).id for _ in range(20)}
    for _ in range(2):
        with attached(workspace) as (requests, answers):
            assert next(answers).HasField("welcome")
            requests.put(AttachRequest(heartbeat={"sequence": 1}))
            assignments = (each for answer in answers for each in answer.assignments.assignments)
            assert {next(assignments).attempt.task_id for _ in submitted} == submitted


def test_a_refused_stream_ends_no_other(workspace):
    with attached(workspace) as (requests, answers):
        next(answers)
        for token, hello, code in [
            ("wrong", {}, grpc.StatusCode.UNAUTHENTICATED),
            (None, {"name": "x" * 3 * 2**20}, grpc.StatusCode.INVALID_ARGUMENT),
        ]:
            with attached(workspace, token, **hello) as (_, refused), pytest.raises(grpc.RpcError) as error:
                next(refused)
            assert error.value.code() == code
        requests.put(AttachRequest(heartbeat={"sequence": 7}))
        assert next(answers).heartbeat_ack.sequence == 7


def test_a_scheduler_turns_runtimes_away_while_the_store_is_silent(make_cluster):
    cluster = make_cluster(cabled=True)
    workspace = cluster.workspace()
    token = workspace.runtime_token
    [to_store] = cluster.cables["scheduler-1"]

    def first_answer():
        with attached(workspace, token) as (_, answers):
            try:
                return next(answers).WhichOneof("message")
            except grpc.RpcError as error:
                return error.details()

    to_store.cut(silent=True)
    eventually(first_answer, lambda answer: "has yet to answer" in answer)
    to_store.mend()
    eventually(first_answer, lambda answer: answer == "welcome")
