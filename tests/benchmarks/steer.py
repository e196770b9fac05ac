"""How long a message takes from SteerTask to a tool that takes it during its turn.

Each message is timed from before the call until the sender has seen the tool's own receipt. The tool is a
program that plays Pi. Under `tests/tools/run --benchmark steer`, the real tools are measured too, each in the
middle of a long command.
"""

import os
import sys
import time
from pathlib import Path

from taskyard.core import messages
from taskyard.v1.task_pb2 import TASK_STATUS_RUNNING
from tests.benchmarks.bench import percentile
from tests.tools.model import Shell
from tests.tools.rig import Rig
from tests.tools.setups import TAKE_MESSAGES, has_network
from tests.tools.steering import start_long_command

PLAYS_PI = f"""#!{sys.executable} -IS
import json, sys
for line in () if "--version" in sys.argv else sys.stdin:
    command = json.loads(line)
    print(json.dumps({{"type": "response", "id": command.get("id"), "success": True}}))
    print(json.dumps({{"type": "agent_start"}}), flush=True)
"""


def measure(bench):
    cluster, count = bench.cluster(), bench.scaled(50)
    workspace = cluster.workspace()
    (program := workspace.programs / "pi").write_text(PLAYS_PI)
    program.chmod(0o755)
    workspace.runtime()
    workspace.create_agent("coder", provider="pi")
    task = workspace.wait_for_status(workspace.submit().id, TASK_STATUS_RUNNING)
    figures = _time_messages("stand_in", workspace, task, count)

    installed = os.environ.get("TASKYARD_TEST_TOOLS")
    for tool in TAKE_MESSAGES if installed and not has_network() else ():
        rig = Rig(tool, workspace := cluster.workspace(), Path(installed, "bin"))
        home = rig.runtime().home
        rig.create_agent()
        # Codex waits 10 s for a command and then asks its model again, so there are more to keep it busy.
        _, task = start_long_command(rig, home, *[Shell("sleep 600")] * 10)
        figures |= _time_messages(tool, workspace, task, min(count, 20))
        workspace.close()
        rig.model.close()
    return figures


def _time_messages(name, workspace, task, count):
    took = []
    for number in range(count):
        began = time.monotonic()
        message = workspace.client.live.steer(task.id, f"Advice {number}.")
        took.append(1000 * (time.monotonic() - began))
        assert message.state != messages.WAITING, message
    return {f"{name}_median_ms": percentile(took, 50), f"{name}_max_ms": max(took)}
