"""The commands that the docs show, so that tests can run them as they stand."""

import re
import subprocess
from pathlib import Path

from tests.support.waiting import PATIENCE

ROOT = Path(__file__).parents[2]


def shell_blocks(page, heading):
    """The `sh` blocks between that heading of `docs/PAGE` and the next."""
    text = (ROOT / "docs" / page).read_text()
    section = re.search(rf"^#+ {re.escape(heading)}\n(.*?)(?=^##|\Z)", text, re.M | re.S)[1]
    return re.findall(r"^```sh\n(.*?)^```", section, re.M | re.S)


def run_shell(script, *, env, cwd, input=None):
    """Its standard output. Every command must succeed."""
    done = subprocess.run(
        ["sh", "-euc", script],
        env=env,
        cwd=cwd,
        input=input,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
