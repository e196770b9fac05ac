"""A child process that can be killed, frozen and started again."""

import signal
import subprocess
from contextlib import suppress

import psutil

from tests.support.waiting import PATIENCE, eventually


def is_alive(process):
    """Whether a process ID or a `psutil.Process` still runs or is frozen. A zombie does neither."""
    try:
        if isinstance(process, int):
            process = psutil.Process(process)
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Process:
    """Its output goes to files in `folder`. Changes to `argv` and `env` apply from the next start."""

    def __init__(self, name, argv, *, env, folder, ready="", **popen_options):
        self.name = name
        self.argv = [str(word) for word in argv]
        self.env = env
        self.folder = folder
        self.log_file = folder / "stderr"
        self._ready = ready
        self._popen_options = {"cwd": folder, "stdin": subprocess.DEVNULL, **popen_options}
        self._popen = None
        self._descendants = set()
        folder.mkdir(parents=True, exist_ok=True)

    @property
    def pid(self):
        return self._popen.pid

    @property
    def running(self):
        return self._popen is not None and self._popen.poll() is None

    @property
    def output(self):
        """Standard output since the latest start."""
        return (self.folder / "stdout").read_text(errors="replace")

    @property
    def log(self):
        """Standard error of every start."""
        return self.log_file.read_text(errors="replace")

    def start(self, *, wait=True):
        assert not self.running, f"{self.name} is already running"
        with (self.folder / "stdout").open("wb") as stdout, self.log_file.open("ab") as stderr:
            self._popen = subprocess.Popen(
                self.argv, env=self.env, stdout=stdout, stderr=stderr, **self._popen_options
            )
        if wait and self._ready:
            self.wait_ready()
        return self

    def wait_ready(self, timeout=PATIENCE):
        return self.wait_for_line(self._ready, timeout)

    def wait_for_line(self, text, timeout=PATIENCE):
        """The first line of standard output that contains `text`."""

        def line():
            running = self.running
            found = [line for line in self.output.split("\n")[:-1] if text in line]
            if not found and not running:
                raise RuntimeError(f"{self.name} exited before it printed {text!r}:\n{self.log[-4000:]}")
            return found

        return eventually(line, timeout=timeout)[0]

    def wait(self, timeout=PATIENCE):
        """Wait for it to exit, and return its exit code."""
        return self._popen.wait(timeout)

    def signal(self, number):
        self.descendants()
        self._popen.send_signal(number)

    def kill(self):
        self.signal(signal.SIGKILL)
        self.wait()

    def lose_power(self):
        """Kill it as a failing machine would: a runtime's guard goes too, and so reports nothing."""
        if self.running and "taskyard.runtime_agent" in self.argv:
            self.freeze()
            with suppress(psutil.NoSuchProcess):
                for child in psutil.Process(self.pid).children():
                    child.kill()
        self.kill()

    def terminate(self):
        """Send SIGTERM, and return the exit code. `signal` sends it without waiting."""
        self.signal(signal.SIGTERM)
        return self.wait()

    def freeze(self):
        self.signal(signal.SIGSTOP)

    def thaw(self):
        self.signal(signal.SIGCONT)

    def restart(self, *, wait=True):
        """Cut its power if it still runs, and start it again."""
        self.lose_power()
        return self.start(wait=wait)

    def descendants(self):
        """Its live descendants, with those that it had when it was last signalled."""
        if self.running:
            with suppress(psutil.NoSuchProcess):
                self._descendants.update(psutil.Process(self.pid).children(recursive=True))
        self._descendants = set(filter(is_alive, self._descendants))
        return list(self._descendants)

    def wait_for_descendants(self):
        """Wait until they are all gone."""
        eventually(self.descendants, lambda strays: not strays, timeout=20)

    def kill_descendants(self):
        for descendant in self.descendants():
            with suppress(psutil.NoSuchProcess):
                descendant.kill()
