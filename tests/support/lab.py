"""A folder and a small environment, and whatever was started there."""

import os
import signal
import subprocess
import sys
import tempfile
import uuid
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from tests.support.cable import Cable
from tests.support.environment import VENV_BIN, link_programs, small_environment
from tests.support.processes import Process
from tests.support.repository import SAMPLE_FILES, Repository
from tests.support.script import Script
from tests.support.tracebacks import find_traceback
from tests.support.waiting import PATIENCE

TASKYARD = VENV_BIN / "taskyard"
_LOG_LINES = 40

open_labs = []  # whose logs a failed test shows


def forget_own_settings():
    """Keep the developer's variables and saved profile from the clients in this process."""
    for name in list(os.environ):
        if name.startswith("TASKYARD_") and not name.startswith("TASKYARD_TEST_"):
            del os.environ[name]
    os.environ["TASKYARD_HOME"] = str(Path(tempfile.gettempdir(), f"taskyard-absent-{uuid.uuid4().hex}"))


def prepare_to_run_alone():
    """Do for a program what pytest and its fixtures do for a test, and clean up on SIGTERM too."""
    forget_own_settings()
    signal.signal(signal.SIGTERM, signal.default_int_handler)


class Lab:
    """Use it in a `with`, which kills its processes at the end.

    It then fails if any of their descendants outlive them, or if a log has a traceback.
    """

    def __init__(self, folder, python=sys.executable):
        self.folder = folder
        self.python = python  # that its services run on; another release has another
        self.programs = link_programs(folder / "bin")
        self.env = small_environment(self.programs, folder / "home")
        self.processes = []
        self._cleanup = ExitStack()
        self._bytes_checked = Counter()  # by inode, because `taskyard up` renames its older logs

    def __enter__(self):
        open_labs.append(self)
        self._cleanup.callback(open_labs.remove, self)
        self._cleanup.callback(self.check_logs)
        self._cleanup.callback(self._end_processes)
        try:
            self._open()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._cleanup.close()

    def _open(self):
        """Where a subclass starts what it is made of."""

    def spawn(self, name, argv, *, env=None, ready="", wait=True, **popen_options):
        """Start a process. With `ready`, wait for a line of its output that contains that text."""
        folder = self.folder / "processes" / name
        assert not folder.exists(), f"there is already a process called {name}"
        process = Process(name, argv, env=self.env | (env or {}), folder=folder, ready=ready, **popen_options)
        self.processes.append(process)
        return process.start(wait=wait)

    def serve(self, name, package, *args, env=None, wait=True, python=None, user=None):
        """Start one of the services, as an `OrdinaryUser` if one is given."""
        python, options = (user.python, user.popen_options) if user else (python, {})
        ready = {"runtime_agent": "connected as", "connector": "connected to"}.get(package, "listening on")
        argv = [python or self.python, "-m", f"taskyard.{package}", *args]
        return self.spawn(name, argv, env=env, ready=ready, wait=wait, **options)

    def cli(self, *args, input="", env=None, cwd=None, check=True, program=TASKYARD):
        """Run `taskyard` to its end."""
        done = subprocess.run(
            [program, *map(str, args)],
            input=input,
            env=self.env | (env or {}),
            cwd=cwd or self.folder,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        assert not (check and done.returncode), f"exit code {done.returncode}:\n{done.stdout}{done.stderr}"
        assert not find_traceback(done.stderr), done.stderr
        return done

    def cable(self, target):
        cable = Cable(target)
        self._cleanup.callback(cable.close)
        return cable

    def script(self, name, source):
        return Script(self.folder / "scripts" / name, source)

    def repository(self, name="project", files=SAMPLE_FILES):
        return Repository(self.folder / name, files)

    def logs(self):
        """The end of each log, by the name of its process."""
        return {
            name: "\n".join(path.read_text(errors="replace").splitlines()[-_LOG_LINES:])
            for name, path in self._log_files().items()
        }

    def take_tracebacks(self):
        """The tracebacks logged since the last call. A test that causes one on purpose takes it with this."""
        found = []
        for name, path in self._log_files().items():
            with path.open("rb") as file:
                file.seek(self._bytes_checked[file_id := os.fstat(file.fileno()).st_ino])
                lines = b"".join(line for line in file if line.endswith(b"\n"))
            self._bytes_checked[file_id] += len(lines)
            if traceback := find_traceback(lines.decode(errors="replace")):
                found.append(f"{name} met an error that it did not expect:\n{traceback}")
        return "\n".join(found)

    def check_logs(self):
        """Fail if a traceback has been logged since the last look."""
        if tracebacks := self.take_tracebacks():
            raise AssertionError(tracebacks)

    def _log_files(self):
        under_up = Path(self.env["TASKYARD_HOME"]).glob("logs/*.log")
        files = {process.name: process.log_file for process in self.processes}
        files |= {f"{path.stem} (under up)": path for path in under_up}
        return {name: path for name, path in files.items() if path.is_file()}

    def _end_processes(self):
        for process in reversed(self.processes):
            if process.running:
                process.lose_power()
        try:
            for process in self.processes:
                process.wait_for_descendants()
        finally:
            for process in self.processes:
                process.kill_descendants()
