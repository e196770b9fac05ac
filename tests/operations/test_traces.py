"""Traces, from real processes to a receiver of OTLP."""

import signal
import sys

import pytest
from opentelemetry.sdk.trace import TracerProvider

from taskyard.core.errors import NotFound
from taskyard.v1 import issue_pb2, task_pb2, workflow_pb2
from tests.forge.stand_ins.github import GitHub
from tests.forge.team import Team
from tests.support.cluster import PATIENT_TIMINGS, Cluster
from tests.support.collector import Collector
from tests.support.environment import variables
from tests.support.http import Http
from tests.support.waiting import eventually

TRACE_ID, CALLER_ID = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
KEY = "the-collectors-key"


@pytest.fixture(scope="module")
def collector():
    with Collector() as collector:
        yield collector


@pytest.fixture(scope="module")
def cluster(collector, tmp_path_factory):
    env = collector.env | {"OTEL_EXPORTER_OTLP_HEADERS": f"x-key={KEY}"}
    with Cluster(tmp_path_factory.mktemp("traced"), env=env, **PATIENT_TIMINGS) as cluster:
        yield cluster


def submit_over_http(workspace, traceparent, prompt="Do the work."):
    with Http(workspace.cluster.gateway.url, workspace.token) as http:
        request = {"agent": "coder", "prompt": prompt}
        answer = http.rpc("TaskService/SubmitTask", request, headers={"traceparent": traceparent})
    return workspace.task(answer.raise_for_status().json()["task"]["id"])


def cancel(workspace, task):
    workspace.client.tasks.CancelTask(task_pb2.CancelTaskRequest(task=task.id))


def test_one_trace_follows_a_task_from_the_gateway_to_a_second_runtime(workspace, collector):
    source = "say('PRIVATE log')\nif attempt == 1: gate()\nresult('PRIVATE answer')"
    script = workspace.agent("coder", source, env={"SETTING": "PRIVATE setting"})
    first = workspace.runtime("a", env={"OTEL_SERVICE_NAME": "laptop"})
    task = submit_over_http(workspace, f"00-{TRACE_ID}-{CALLER_ID}-01", "PRIVATE prompt")
    script.wait_at("gate")
    eventually(lambda: "files" in [span.name for span in collector.of(task)])
    workspace.runtime("b", env=collector.grpc_env)

    first.kill()

    spans = collector.wait_for(
        task,
        """
        gateway SubmitTask
          scheduler SubmitTask
            task-store SubmitTask
              task-store task
                task-store wait
                task-store attempt
                  laptop files
                task-store wait
                task-store attempt
                  runtime-agent files
                  runtime-agent tool
                  runtime-agent publish
                  runtime-agent checkpoint
        """,
    )
    assert (spans[0].trace_id, spans[0].parent_id) == (TRACE_ID, CALLER_ID)
    [whole] = [span for span in spans if span.name == "task"]
    lost, won = (span for span in spans if span.name == "attempt")
    assert (lost.failed, lost.attributes["taskyard.runtime.name"]) == (True, "a")
    assert lost.attributes["error.type"] in ("runtime_offline", "runtime_recovery")
    assert (won.failed, won.attributes["taskyard.runtime.name"]) == (False, "b")
    assert (whole.attributes["taskyard.task.id"], whole.failed) == (task.id, False)
    assert whole.attributes["taskyard.task.status"] == "completed"
    assert whole.start == task.create_time.ToNanoseconds() < lost.start < lost.end < won.start < whole.end

    tokens = [run.env["TASKYARD_TOKEN"] for run in script.runs]
    tokens += [workspace.token, workspace.runtime_token, workspace.cluster.service_token]
    sent = b"".join(collector.bodies)
    assert [text for text in ("PRIVATE", KEY, *tokens) if text.encode() in sent] == []
    assert {request.headers["x-key"] for request in collector.http.requests} == {KEY}
    assert [name for run in script.runs for name in run.env if name.startswith(("OTEL", "TRACE"))] == []


def test_a_ticket_is_traced_from_the_connector(workspace, collector):
    workspace.agent("coder")
    team = Team(workspace, GitHub(workspace))
    key = team.hand_over()
    team.connector()
    [task] = eventually(lambda: workspace.tasks(issue=team.issue(key).id))

    cancel(workspace, task)

    collector.wait_for(
        task,
        """
        connector TakeInTicket
          scheduler TakeInTicket
            task-store TakeInTicket
              task-store task
                task-store wait
        """,
    )
    # Reads, the clock and the connector's polling begin no trace.
    names = {span.name for span in collector.spans}
    assert not names & {"GetTask", "ListTasks", "Tick", "PullEvents", "ReportForge"}


def test_a_workflows_steps_share_the_trace_of_the_sdks_caller(workspace, collector):
    workspace.agent("coder")
    workspace.runtime()
    nodes = [
        {"id": "plan", "agent": "coder", "prompt": "Plan."},
        {"id": "build", "agent": "coder", "prompt": "Build.", "needs": ["plan"], "check": "true"},
    ]
    request = workflow_pb2.CreateWorkflowRequest(workflow={"name": "flow", "nodes": nodes})
    workspace.client.workflows.CreateWorkflow(request)

    with TracerProvider().get_tracer("program").start_as_current_span("release") as own:
        request = issue_pb2.CreateIssueRequest(issue={"title": "Ship", "workflow": "flow"}, start=True)
        issue = workspace.client.issues.CreateIssue(request).issue

    workspace.settled(issue.id)
    spans = collector.wait_for(
        workspace.tasks()[0],
        """
        scheduler CreateIssue
          task-store CreateIssue
            task-store task
              task-store wait
              task-store attempt
                runtime-agent files
                runtime-agent tool
                runtime-agent publish
                runtime-agent checkpoint
              task-store task
                task-store wait
                task-store attempt
                  runtime-agent files
                  runtime-agent tool
                  runtime-agent check
                  runtime-agent publish
                  runtime-agent checkpoint
        """,
    )
    assert spans[0].parent_id == f"{own.get_span_context().span_id:016x}"
    assert [span.attributes["taskyard.node"] for span in spans if span.name == "task"] == ["plan", "build"]


def test_the_command_line_joins_a_trace_and_failures_show_only_their_kind(workspace, collector):
    workspace.agent("coder", "fail('PRIVATE failure')")
    workspace.runtime()
    env = {"TRACEPARENT": f"00-{'c1' * 16}-{CALLER_ID}-01"}

    workspace.cli("task", "submit", "--agent", "coder", "Do the work.", env=env)
    with pytest.raises(NotFound, match="PRIVATE"):
        workspace.submit("PRIVATE")

    def failures():
        return [span for span in collector.spans if span.failed]

    [task] = eventually(lambda: [span for span in failures() if span.name == "task"])
    assert (task.trace_id, task.attributes["error.type"]) == ("c1" * 16, "agent_error")
    eventually(lambda: [span.attributes["error.type"] for span in failures()].count("NOT_FOUND") == 2)
    assert not any(b"PRIVATE" in body for body in collector.bodies)


@pytest.mark.parametrize(
    "header", ["nonsense", f"00-{'0' * 32}-{CALLER_ID}-01", f"00-{TRACE_ID}-{CALLER_ID}-01-more", b"\xe9"]
)
def test_a_malformed_traceparent_is_ignored(workspace, header):
    workspace.agent("coder")

    assert submit_over_http(workspace, header).traceparent.split("-")[1] not in (TRACE_ID, "0" * 32)


def test_a_task_whose_caller_is_not_sampled_is_not_traced(workspace):
    workspace.agent("coder")

    assert submit_over_http(workspace, f"00-{TRACE_ID}-{CALLER_ID}-00").traceparent == ""


def test_a_restarted_store_ends_the_spans_that_its_predecessor_began(make_cluster):
    with Collector() as collector:
        # With so long a delay, spans are sent only because a service stops.
        cluster = make_cluster(env=collector.env | {"OTEL_BSP_SCHEDULE_DELAY": "600000"})
        workspace = cluster.workspace()
        workspace.agent("coder")
        task = workspace.submit("coder")

        cluster.store.restart()
        cancel(workspace, task)
        cluster.store.terminate()

        collector.wait_for(task, "task-store task\n  task-store wait")


@pytest.mark.parametrize(
    ("env", "loaded", "logged"),
    [
        ({"OTEL_EXPORTER_OTLP_ENDPOINT": ""}, False, ""),
        ({"OTEL_SDK_DISABLED": "true"}, False, ""),
        ({"OTEL_TRACES_EXPORTER": "none"}, False, ""),
        ({"OTEL_EXPORTER_OTLP_PROTOCOL": "http/json"}, True, "use http/protobuf or grpc"),
        ({"OTEL_EXPORTER_OTLP_HEADERS": f"Authorization: {KEY}"}, True, "is not NAME=VALUE"),
    ],
)
def test_opentelemetry_is_loaded_only_on_request_and_bad_settings_stop_nothing(
    workspace, collector, env, loaded, logged
):
    settings = variables({"store": workspace.cluster.store.address, "listen": "127.0.0.1:0"})
    settings |= variables({"service_token": workspace.cluster.service_token})
    argv = [sys.executable, "-X", "importtime", "-m", "taskyard.scheduler"]

    log = workspace.spawn("scheduler", argv, env=settings | env, ready="listening on").log

    assert ("opentelemetry" in log) == loaded
    assert logged in log
    assert KEY not in log


def test_a_collector_that_never_answers_holds_up_neither_work_nor_a_stop(workspace):
    with Collector() as silent:
        silent.http.answering.clear()
        runtime = workspace.runtime(env=silent.env | {"OTEL_EXPORTER_OTLP_TIMEOUT": "600"})
        workspace.agent("coder")

        task = workspace.finished(workspace.submit("coder").id)
        eventually(lambda: silent.http.requests)
        runtime.signal(signal.SIGTERM)

        assert task.status == task_pb2.TASK_STATUS_COMPLETED
        assert runtime.wait(timeout=20) == 0
