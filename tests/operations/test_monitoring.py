"""The metrics that the example rules name, and logs as JSON."""

import json
import re

import yaml

from taskyard.v1.task_pb2 import TASK_STATUS_COMPLETED
from tests.support.environment import variables
from tests.support.manual import ROOT
from tests.support.metrics import scrape
from tests.support.ports import reserve_address
from tests.support.waiting import eventually


def test_metrics_follow_the_work_and_json_logs_name_the_task(make_cluster):
    cluster = make_cluster(env={"TASKYARD_LOG_FORMAT": "json"}, offline_after="45s")
    store, scheduler = reserve_address(), reserve_address()
    for process, address in ((cluster.store, store), (cluster.scheduler, scheduler)):
        process.env |= variables({"metrics_listen": address})
        process.restart(wait=False)
    cluster.scheduler.wait_ready()
    workspace = cluster.workspace()
    script = workspace.agent("coder", "gate(); result('Done.')")
    workspace.agent("broken", "fail()")

    def gauge(name, **labels):
        return scrape(store).total(name, workspace=workspace.name, **labels)

    task = workspace.submit("coder")
    eventually(lambda: gauge("taskyard_queue_depth", provider="command") == 1)
    eventually(lambda: gauge("taskyard_queue_oldest_seconds", provider="command") > 0)

    runtime = workspace.runtime()
    script.wait_at("gate")
    eventually(lambda: (gauge("taskyard_queue_depth"), gauge("taskyard_active_tasks")) == (0, 1))
    assert gauge("taskyard_runtimes", status="online") == 1
    assert scrape(scheduler).total("taskyard_runtime_streams") == 1

    runtime.restart()
    script.open("gate")
    assert workspace.finished(task.id).status == TASK_STATUS_COMPLETED
    workspace.finished(workspace.submit("broken").id)
    eventually(lambda: gauge("taskyard_active_tasks") == 0)
    metrics = scrape(store)
    for labels in ({"status": "completed"}, {"reason": "runtime_recovery"}, {"reason": "agent_error"}):
        assert metrics.total("taskyard_attempts_total", **labels) == 1
    assert metrics.total("taskyard_dispatch_delay_seconds_count") == 3
    assert metrics.total("taskyard_rpc_seconds_count", method="Tick") > 0
    assert scrape(scheduler).total("taskyard_rpcs_total", method="SubmitTask", code="OK") == 2
    workspace.connector(metrics_listen=(connector := reserve_address()))
    samples = metrics.samples + scrape(scheduler).samples + scrape(connector).samples
    assert names_in_the_rules() <= {sample.name for sample in samples}

    for process in (cluster.store, runtime):
        lines = [json.loads(line) for line in process.log.splitlines()]
        assert all({"event", "level", "service", "timestamp"} <= set(line) for line in lines)
        assert task.id in {line.get("task_id") for line in lines}
    for secret in (workspace.token, workspace.runtime_token, cluster.service_token):
        assert not any(secret in process.log for process in (*cluster.processes, runtime))


def names_in_the_rules():
    [group] = yaml.safe_load((ROOT / "deploy/prometheus/rules.yaml").read_text())["groups"]
    return {name for rule in group["rules"] for name in re.findall(r"taskyard_\w+", rule["expr"])}
