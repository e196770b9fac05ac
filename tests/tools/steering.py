"""What the tests and the benchmark of steering share."""

from tests.support.waiting import eventually
from tests.tools.model import Shell
from tests.tools.rig import PATIENCE


def start_long_command(rig, folder, *then, **fields):
    """Return an issue and its task once the tool runs a command that lasts until `folder/end` exists."""
    rig.model.plan(Shell(f"touch {folder}/began; until test -e {folder}/end; do sleep 0.1; done"), *then)
    issue, task = rig.assign("Paint the shed", **fields)
    eventually((folder / "began").exists, timeout=PATIENCE)
    return issue, task
