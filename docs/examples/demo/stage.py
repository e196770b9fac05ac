"""What the demo runs on: a sample repository and the real services, all inside one temporary folder."""

import secrets
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

SAMPLE = {
    "prices.py": "def discounted(price, percent):\n    return price - percent\n",
    "test_prices.py": """\
import unittest

from prices import discounted


class Prices(unittest.TestCase):
    def test_discount(self):
        self.assertEqual(discounted(80, percent=25), 60)
""",
}
# Far shorter than the defaults, so that there is no long wait to sit through.
TIMINGS = {"heartbeat_interval": "500ms", "offline_after": "5s", "checkpoint_interval": "1s"}


class Mishap(Exception):
    """Something is not as the demo says it is."""


class Stage(ExitStack):
    """Leaving it stops every process that it started."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder
        self.project = folder / "shop"
        self.token = secrets.token_hex(16)
        self._runtime_token = secrets.token_hex(16)

    def link_programs(self) -> None:
        """With only these on PATH, the runtimes find none of this machine's coding tools."""
        (self.folder / "bin").mkdir()
        for name in ("git", "sh", "cat", "cp", "find", "rm"):
            if not (program := shutil.which(name)):
                raise Mishap(f"The demo needs `{name}`, which is not on PATH.")
            (self.folder / "bin" / name).symlink_to(program)

    def git(self, *args: str) -> str:
        identity = ("-c", "user.name=Demo", "-c", "user.email=demo@localhost")
        command = ["git", "-C", str(self.project), *identity, *args]
        return subprocess.check_output(command, env=self._environment("user"), text=True).strip()

    def make_project(self) -> None:
        self.project.mkdir()
        for name, text in SAMPLE.items():
            (self.project / name).write_text(text)
        self.git("init", "--quiet", "--initial-branch=main")
        self.git("add", ".")
        self.git("commit", "--quiet", "--message", "Open the shop")

    def start_services(self) -> None:
        shared = {"listen": "127.0.0.1:0", "service_token": secrets.token_hex(16)}
        tokens = {"member_token": self.token, "runtime_token": self._runtime_token}
        _, store = self._serve("store", "task-store", **shared, **tokens)
        _, self.server = self._serve("scheduler", "scheduler", store=store, **shared, **TIMINGS)

    def start_runtime(self, name: str) -> subprocess.Popen[str]:
        """Its data and its home are both under `folder / name`."""
        settings = {"server": self.server, "token": self._runtime_token, "name": name}
        return self._serve(name, "runtime-agent", **settings)[0]

    def logs(self) -> str:
        return "\n".join(f"--- {path.name}\n{path.read_text()[-2000:]}" for path in self.folder.glob("*.log"))

    def _environment(self, machine: str, **settings: str) -> dict[str, str]:
        home = self.folder / machine
        home.mkdir(exist_ok=True)
        variables = {f"TASKYARD_{name.upper()}": value for name, value in settings.items()}
        return {"PATH": str(self.folder / "bin"), "HOME": str(home), "TASKYARD_HOME": str(home), **variables}

    def _serve(self, machine: str, service: str, **settings: str) -> tuple[subprocess.Popen[str], str]:
        """Start a service, and return it with the last word of the line that says it is ready."""
        process = subprocess.Popen(
            [sys.executable, "-m", "taskyard.cli", "serve", service],
            env=self._environment(machine, **settings),
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=self.enter_context((self.folder / f"{machine}.log").open("w")),
            text=True,
        )
        self.enter_context(process)
        self.callback(process.kill)
        if not (line := process.stdout.readline()):
            raise Mishap(f"The {service} did not start.")
        return process, line.split()[-1]
