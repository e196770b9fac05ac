"""A real Prometheus scrapes the pods as their annotations say, and evaluates the example rules."""

import pytest

from taskyard.client import Client
from taskyard.v1.task_pb2 import TASK_STATUS_RUNNING, CancelTaskRequest
from taskyard.v1.workspace_pb2 import CreateWorkspaceRequest
from tests.deploy.prometheus import Prometheus
from tests.deploy.work import read_task, submit
from tests.support.lab import Lab


@pytest.fixture
def prometheus(kubelet, make_engine, tmp_path):
    annotated = [(pod, pod.record["metadata"].get("annotations", {})) for pod in kubelet.pods.values()]
    targets = [f"{pod.container.address}:{notes['prometheus.io/port']}" for pod, notes in annotated if notes]
    with Lab(tmp_path) as lab:
        make_engine(lab)
        yield Prometheus(lab, targets).get


@pytest.mark.parametrize("overlay", ["production"], indirect=True)
def test_the_rules_feed_the_autoscaler_and_alert_only_on_trouble(kubelet, client, secrets, prometheus):
    def values(query):
        return [float(series["value"][1]) for series in prometheus("query", query=query)["result"]]

    def alerts():
        labels = [alert["labels"] for alert in prometheus("alerts")["alerts"]]
        return [(label["alertname"], label.get("workspace")) for label in labels]

    [metric] = kubelet.api.list("horizontalpodautoscalers")["runtime"]["spec"]["metrics"]
    name, selector = metric["external"]["metric"]["name"], metric["external"]["metric"]["selector"]
    wanted = '{}{{workspace="{workspace}"}}'.format(name, **selector["matchLabels"])
    running, queued = submit(client, "sleep 600"), submit(client, provider="kiro")
    kubelet.wait(lambda: read_task(client, running).status == TASK_STATUS_RUNNING)

    kubelet.wait(lambda: values("sum(up)") == [10] and values(wanted) == [2])

    # Of the two workspaces with a queue, only the one without runtimes raises an alert.
    operator = secrets.tokens["TASKYARD_OPERATOR_TOKEN"]
    with Client("scheduler:7600", operator, **secrets.tls("client")) as admin:
        admin.workspaces.CreateWorkspace(CreateWorkspaceRequest(workspace={"name": "deserted"}))
    with Client("scheduler:7600", operator, workspace="deserted", **secrets.tls("client")) as admin:
        submit(admin, "true")
    kubelet.wait(lambda: alerts() == [("TaskyardNoRuntime", "deserted")])
    [group] = prometheus("rules")["groups"]
    assert {rule["health"] for rule in group["rules"]} == {"ok"}
    slots = kubelet.of("runtime")[0].container.env["TASKYARD_SLOTS"]
    assert metric["external"]["target"]["averageValue"] == slots
    for task in (running, queued):
        client.tasks.CancelTask(CancelTaskRequest(task=task))
