"""Our own services fail, and no run does."""

import time

import psutil
import pytest

from taskyard.v1 import task_pb2
from tests.support.waiting import eventually


def is_frozen(run):
    return psutil.Process(run.pid).status() == psutil.STATUS_STOPPED


def test_a_run_outlasts_the_scheduler_and_the_store_and_frozen_time_does_not_count(make_cluster):
    cluster = make_cluster(offline_after="3s")
    workspace = cluster.workspace()
    workspace.runtime()
    script = workspace.agent("coder", "gate(); result('Done.')")
    task = workspace.submit()
    run = script.wait_at()
    frozen_seconds = 0

    for service in (cluster.scheduler, cluster.store):
        service.kill()
        eventually(lambda: is_frozen(run))
        frozen_at = time.time()
        eventually(lambda: time.time() > frozen_at + 0.5)  # noqa: B023 (the window has passed too)
        frozen_seconds += time.time() - frozen_at
        service.start()
        eventually(lambda: not is_frozen(run))
    script.open()

    task = workspace.finished(task.id)
    [attempt] = task.attempts
    assert (task.output, len(script.runs)) == ("Done.", 1)
    lasted = attempt.end_time.ToDatetime() - attempt.dispatch_time.ToDatetime()
    assert (lasted - attempt.usage.run_time.ToTimedelta()).total_seconds() > frozen_seconds


def test_a_runtime_keeps_no_connection_of_a_stream_that_broke(make_cluster):
    cluster = make_cluster(offline_after="3s")
    runtime = cluster.workspace().runtime()

    def connections():
        sockets = psutil.Process(runtime.pid).net_connections()
        return [each for each in sockets if each.status == psutil.CONN_ESTABLISHED]

    def wait_for_more(process, words, trouble):
        count = process.log.count(words)
        trouble()
        eventually(lambda: process.log.count(words) > count)

    wait_for_more(cluster.scheduler, "runtime connected", cluster.scheduler.restart)
    wait_for_more(cluster.scheduler, "runtime connected", cluster.store.restart)
    wait_for_more(runtime, "does not answer", cluster.scheduler.freeze)
    wait_for_more(cluster.scheduler, "runtime connected", cluster.scheduler.thaw)

    eventually(connections, lambda found: len(found) == 1)


@pytest.mark.parametrize("trouble", ["frozen", "cut off from the store"])
def test_a_runtime_leaves_a_scheduler_in_trouble_for_another(make_cluster, trouble):
    cluster = make_cluster(schedulers=2, cabled=True, offline_after="6s")
    workspace = cluster.workspace()
    cables = [workspace.cable(address) for address in cluster.addresses]
    cables[1].cut()
    runtime = workspace.runtime(server=",".join(cable.address for cable in cables))
    script = workspace.agent("coder", "gate(); result('Done.')")
    task = workspace.submit()
    script.wait_at()
    cables[1].mend()
    [to_store] = cluster.cables["scheduler-1"]

    if trouble == "frozen":
        cluster.scheduler.freeze()
    else:
        to_store.cut(silent=True)

    eventually(lambda: runtime.log.count("epoch=") == 2)
    assert "does not answer" in runtime.log
    cluster.scheduler.thaw()
    to_store.mend()
    script.open()
    assert [each.status for each in workspace.finished(task.id).attempts] == [
        task_pb2.ATTEMPT_STATUS_COMPLETED
    ]
