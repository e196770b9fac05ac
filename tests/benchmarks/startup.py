"""From `taskyard up` to its `ready` line, and the whole of `taskyard task list`."""

import time

from tests.benchmarks.bench import percentile
from tests.support.environment import variables
from tests.support.lab import TASKYARD, Lab
from tests.support.ports import reserve_port


def _seconds(action, *args):
    began = time.monotonic()
    action(*args)
    return time.monotonic() - began


def measure(bench):
    with Lab(bench.folder) as lab:
        argv = [TASKYARD, "up", "--port", reserve_port(), "--http-port", reserve_port()]
        began = time.monotonic()
        up = lab.spawn("up", argv, env=variables({"database_url": bench.database_url()}), ready="ready")
        first_start = time.monotonic() - began

        lab.cli("agent", "create", "coder", "--provider", "command", "--command", "true")
        for number in range(bench.scaled(20)):
            lab.cli("task", "submit", f"Task {number}", "--agent", "coder")
        lists = [_seconds(lab.cli, "task", "list") for _ in range(bench.scaled(20))]

        later_starts = []
        for _ in range(bench.scaled(5)):
            up.terminate()
            later_starts.append(_seconds(up.start))
        up.terminate()
    return {
        "first_up_s": first_start,
        "later_up_p50_s": percentile(later_starts, 50),
        "task_list_p50_s": percentile(lists, 50),
    }
