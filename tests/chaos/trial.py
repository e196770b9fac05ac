"""One run, from starting the system to its history."""

import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from taskyard.client import paged
from taskyard.v1 import issue_pb2, runtime_pb2, task_pb2
from tests.chaos.checkers import stored_files
from tests.chaos.faults import USUAL_PACE, diary_in, inflict
from tests.chaos.history import UNFINISHED, History, look, observing, read_outcome
from tests.chaos.rig import open_rig
from tests.chaos.workload import Workload
from tests.support.waiting import eventually

_STUCK_AFTER_SECONDS = 30


def run_trial(folder, chance, task_count, faults, env, sandbox=False, pace=USUAL_PACE, python=sys.executable):
    diary = diary_in(folder)
    with open_rig(folder, env, sandbox, python) as rig:
        workspace = rig.workspace
        workload = Workload(workspace)
        history = History(workload, faults)
        jobs = workload.plan(chance, task_count, pace.share_without_files)
        with observing(workspace, history):
            for task in workload.start_lasting_tasks():
                eventually(lambda task=task: stored_files(workspace.task(task.id)))
            look(workspace.client, history)

            with ThreadPoolExecutor() as pool:
                handing_in = pool.submit(workload.hand_in, jobs, faults[-1].due + 1)
                try:
                    inflict(rig, faults, diary)
                except BaseException:
                    workload.client.close()  # or its calls would wait for services that never come back
                    raise
                handing_in.result()
            workload.script.open("calm")
            diary("calm")

            _wait_until_idle(workspace)
            while _give_up_lost_machines(workspace, history):
                _wait_until_idle(workspace)
            read_outcome(rig, history)
            with suppress(AssertionError):  # a checker says what is missing
                eventually(
                    lambda: history.watch_error or len(history.watched) >= len(history.events), timeout=10
                )
        for name, process in rig.processes.items():
            assert process.running, f"{name} exited by itself"
        for lab in (workspace, workspace.cluster):
            lab.take_tracebacks()  # A checker reports them, together with whatever else went wrong.
        history.service_logs = {name: process.log for name, process in rig.processes.items()}
    return history


def _give_up_lost_machines(workspace, history):
    """Do what waiting tasks advise, as a person would. A checker judges whether they had cause to wait."""
    advised = {
        task.id: found[1]
        for task in workspace.tasks(statuses=[task_pb2.TASK_STATUS_QUEUED])
        if (found := re.search(r"`taskyard runtime delete (\w+)`", task.wait_message))
    }
    for runtime_id in set(advised.values()):
        workspace.client.runtimes.DeleteRuntime(runtime_pb2.DeleteRuntimeRequest(runtime=runtime_id))
    history.stranded |= advised
    return bool(advised)


def _wait_until_idle(workspace):
    """Or until nothing has moved for a long time, which the checkers then report."""
    client, last, since = workspace.client, None, time.monotonic()
    tasks = task_pb2.ListTasksRequest(statuses=UNFINISHED, page_size=1000)
    retrying = issue_pb2.ListIssuesRequest(filter={"statuses": [issue_pb2.ISSUE_STATUS_ERROR]})
    while time.monotonic() - since < _STUCK_AFTER_SECONDS:
        left = {record.id for record in client.issues.ListIssues(retrying).issues}
        left |= {record.id for record in paged(client.tasks.ListTasks, tasks)}
        if not left and last == left:
            return
        if left != last:
            last, since = left, time.monotonic()
        time.sleep(min(0.2 + len(left) / 100, _STUCK_AFTER_SECONDS / 2))
