"""The client against a small server of our own, which can misbehave on cue."""

import hashlib
import io
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from taskyard.client import Client, paged
from taskyard.core.errors import Cancelled, DataLoss, DeadlineExceeded, NotFound, Unavailable
from taskyard.rpc.home import Profile
from taskyard.v1 import log_pb2, log_pb2_grpc, task_pb2, task_pb2_grpc, work_pb2, work_pb2_grpc


class Server(
    task_pb2_grpc.TaskServiceServicer, log_pb2_grpc.LogServiceServicer, work_pb2_grpc.WorkServiceServicer
):
    def __init__(self):
        self.requests, self.failures, self.metadata = [], [], {}
        self.part = b"bundle"

    def SubmitTask(self, request, context):
        self.requests.append(request)
        self.metadata = dict(context.invocation_metadata())
        if self.failures:
            context.abort(self.failures.pop(), "Not now.")
        return task_pb2.SubmitTaskResponse(task={"id": "t"})

    def ListTasks(self, request, context):
        self.requests.append(request)
        page = int(request.page_token or 0)
        return task_pb2.ListTasksResponse(
            tasks=[{"id": str(page)}], next_page_token=str(page + 1) * (page < 2)
        )

    def WatchTaskLog(self, request, context):
        """One entry a connection, of three in all; or, for the task `stuck`, none ever."""
        number = int(request.cursor or 0) + 1
        if request.task != "stuck":
            yield log_pb2.WatchTaskLogResponse(entries=[{"text": f"line {number}", "cursor": str(number)}])
        else:
            yield log_pb2.WatchTaskLogResponse()
        if number < 3:
            context.abort(grpc.StatusCode.UNAVAILABLE, "Restarting.")

    def GetCheckpoint(self, request, context):
        part = {"name": "code", "sha256": hashlib.sha256(b"bundle").hexdigest()}
        return work_pb2.GetCheckpointResponse(checkpoint={"parts": [part]})

    def DownloadCheckpoint(self, request, context):
        yield from (work_pb2.DownloadCheckpointResponse(data=data) for data in (self.part[:2], self.part[2:]))


@pytest.fixture
def server():
    server, running = Server(), grpc.server(ThreadPoolExecutor(2))
    task_pb2_grpc.add_TaskServiceServicer_to_server(server, running)
    log_pb2_grpc.add_LogServiceServicer_to_server(server, running)
    work_pb2_grpc.add_WorkServiceServicer_to_server(server, running)
    server.address = f"127.0.0.1:{running.add_insecure_port('127.0.0.1:0')}"
    running.start()
    yield server
    running.stop(None).wait()


@pytest.fixture
def client(server):
    with Client(server.address, "secret", workspace="team") as client:
        yield client


@pytest.mark.parametrize("outage", [grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED])
def test_a_retry_repeats_the_request_id_and_a_second_call_does_not(server, client, outage):
    server.failures = [outage]
    request = task_pb2.SubmitTaskRequest(prompt="Go.")

    client.tasks.SubmitTask(request)
    client.tasks.SubmitTask(request)

    first, retry, second = (sent.request_id for sent in server.requests)
    assert "" != first == retry != second
    assert (server.metadata["authorization"], server.metadata["taskyard-workspace"]) == (
        "Bearer secret",
        "team",
    )


def test_a_refusal_is_raised_as_our_error_and_not_retried(server, client):
    server.failures = [grpc.StatusCode.NOT_FOUND]

    with pytest.raises(NotFound, match="Not now"):
        client.tasks.SubmitTask(task_pb2.SubmitTaskRequest())
    assert len(server.requests) == 1


def test_retries_end(server):
    server.failures = [grpc.StatusCode.UNAVAILABLE]

    with Client(server.address, "secret", retry_for=0) as client, pytest.raises(Unavailable):
        client.tasks.SubmitTask(task_pb2.SubmitTaskRequest())


def test_pages_are_fetched_as_they_are_needed(server, client):
    tasks = paged(client.tasks.ListTasks, task_pb2.ListTasksRequest())

    assert (next(tasks).id, len(server.requests)) == ("0", 1)
    assert [task.id for task in tasks] == ["1", "2"]


def test_a_watch_that_has_worked_resumes_at_its_cursor_however_impatient_the_client(server):
    with Client(server.address, "secret", retry_for=0) as client:
        assert [entry.text for entry in client.watch_log("t")] == ["line 1", "line 2", "line 3"]


def test_a_watch_gives_up_at_its_timeout_even_during_an_outage(client):
    with pytest.raises(DeadlineExceeded) as raised:
        list(client.watch_log("stuck", timeout=0.2))
    assert raised.value.reason == "WAIT_TIMEOUT"


def test_closing_the_client_ends_a_watch_and_later_calls_as_cancelled(client):
    watch = client.watch_task("stuck")
    next(watch)

    client.close()

    with pytest.raises(Cancelled):
        next(watch)
    with pytest.raises(Cancelled):
        client.tasks.SubmitTask(task_pb2.SubmitTaskRequest())


def test_a_download_is_verified(server, client):
    client.download("c", "code", file := io.BytesIO())
    assert file.getvalue() == b"bundle"

    server.part = b"bungle"
    with pytest.raises(DataLoss):
        client.download("c", "code", io.BytesIO())


def test_arguments_outrank_variables_and_the_profile_serves_only_its_own_server(monkeypatch, tmp_path):
    def resolved(*arguments):
        with Client(*arguments) as client:
            return client.connection.endpoint.address, client.connection.token, client.connection.workspace

    monkeypatch.setenv("TASKYARD_HOME", str(tmp_path))
    Profile(server="127.0.0.1:1", token="saved", workspace="team").save()

    assert resolved() == ("127.0.0.1:1", "saved", "team")
    assert resolved("127.0.0.1:2") == ("127.0.0.1:2", "", "")
    monkeypatch.setenv("TASKYARD_TOKEN", "variable")
    assert resolved() == ("127.0.0.1:1", "variable", "")
    assert resolved(None, "argument") == ("127.0.0.1:1", "argument", "")
