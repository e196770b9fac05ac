"""Keeping services running as child processes, for `taskyard up`."""

import fcntl
import os
import queue
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import tenacity

from taskyard.cli import terminal
from taskyard.cli.serve import LIFELINE, command_line
from taskyard.core.errors import FailedPrecondition, InvalidArgument

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# A server is killed if it takes longer than this to stop. A runtime gets as long as its drain takes.
_STOP_SECONDS = 15
_BAD_SETTINGS = 2
_NOT_READY = "not ready: "  # How a service begins a log message about what it waits for.


@contextmanager
def hold_lock(path: Path) -> Iterator[None]:
    """Hold the lock that lets only one `up` use a home folder, or say which process has it."""
    with path.open("a+") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise FailedPrecondition(
                f"`taskyard up` runs for {path.parent} in process {path.read_text().strip()}; "
                "use that one, stop it, or set another TASKYARD_HOME."
            ) from error
        file.truncate(0)
        print(os.getpid(), file=file, flush=True)
        yield


@contextmanager
def reserve_port(port: int, option: str, besides: str = "", host: str = "127.0.0.1") -> Iterator[str]:
    """An address that is free now, so that services can start side by side and come back on the same one."""
    if besides == f"{host}:{port}":
        raise InvalidArgument(f"Two services cannot share port {port}; choose another with {option}.")
    with socket.socket() as claim:
        claim.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            claim.bind((host, port))
        except OSError as error:
            raise FailedPrecondition(
                f"Port {port} is taken or not allowed; choose another with {option}, or 0 for any free one."
            ) from error
        address = f"{host}:{claim.getsockname()[1]}"
        if sys.platform != "linux":  # Only Linux lets a child listen on a port that we keep bound.
            claim.close()
        yield address


def _tell(sentence: str) -> None:
    with suppress(OSError, SystemExit):  # The terminal may have gone away, which must not stop the services.
        terminal.say(sentence, stderr=True)


@dataclass
class Child:
    """One service that `up` keeps running."""

    service: str
    environment: dict[str, str] = field(repr=False)
    # A child that has this starts only once it returns, and nobody waits for it. It is given a stop signal.
    wait_until_needed: Callable[[threading.Event], None] | None = None
    announcement: str = ""  # The line that it printed when it became ready.
    told: str = ""  # The latest line of its log that the user has been shown.
    process: "subprocess.Popen[bytes] | None" = None


class Supervisor:
    """Starts the children side by side, restarts those that die, and stops them from last to first."""

    def __init__(self, children: Sequence[Child], logs: Path) -> None:
        self._children, self._logs = children, logs
        # This holds a child's failure, True for a child that has started, or False for a stop signal.
        self._news: queue.SimpleQueue[Exception | bool] = queue.SimpleQueue()
        self._stopping = threading.Event()
        self._launching = threading.Lock()
        self._signals = 0
        self._lifeline, self._our_end = os.pipe()

    def run(self, on_ready: Callable[[], None]) -> None:
        """Start the children, call `on_ready` once they are ready, and keep them running until a signal."""
        self._logs.mkdir(exist_ok=True)
        for number in _STOP_SIGNALS:
            # A signal that was ignored when we started, as under nohup, stays ignored.
            if signal.getsignal(number) != signal.SIG_IGN or number == signal.SIGINT:
                signal.signal(number, self._on_signal)
        try:
            for child in self._children:
                with suppress(FileNotFoundError):
                    self._log(child).replace(self._log(child).with_suffix(".previous.log"))
                threading.Thread(target=self._keep, args=[child], daemon=True).start()
            if all(self._next_start() for child in self._children if not child.wait_until_needed):
                on_ready()
                self._next_news()
            _tell("Stopping. Running tasks are handed back; another Ctrl-C ends them at once.")
        finally:
            self._stop()

    def _next_start(self) -> bool:
        """Wait until one more child has started, and meanwhile pass on why a child says that it cannot."""
        while True:
            with suppress(queue.Empty):
                return self._next_news(timeout=1)
            for child in self._children:
                if (
                    child.process
                    and not child.announcement
                    and _NOT_READY in (line := self._last_line(child))
                ):
                    if line != child.told:
                        _tell(f"The {child.service} is not ready. Its log says: {line}")
                    child.told = line

    def _last_line(self, child: Child) -> str:
        return self._log(child).read_text(errors="replace").strip().rpartition("\n")[2]

    def _next_news(self, timeout: float | None = None) -> bool:
        if isinstance(news := self._news.get(timeout=timeout), Exception):
            raise news
        return news

    def _on_signal(self, *_: object) -> None:
        self._signals += 1
        self._news.put(False)
        if self._signals > 1:
            for child in self._children:
                if child.process:
                    child.process.kill()

    def _log(self, child: Child) -> Path:
        return self._logs / f"{child.service}.log"

    def _keep(self, child: Child) -> None:
        """Keep a child running. It restarts at once if it dies, and ever more slowly if it fails to start."""
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_result(lambda worked: not worked and not self._stopping.is_set()),
            wait=tenacity.wait_exponential(multiplier=0.5, max=15),
        )
        try:
            if child.wait_until_needed:
                child.wait_until_needed(self._stopping)
            while not self._stopping.is_set():
                retrying(self._run_once, child)
        except Exception as error:
            self._news.put(error)

    def _run_once(self, child: Child) -> bool:
        """Run it until it exits, and say whether it came to be of use."""
        with self._launching:
            if self._stopping.is_set():
                return False
            child.process = process = self._launch(child)
        with process:
            line = process.stdout.readline().decode().strip() if process.stdout else ""
            if line and not child.announcement:
                child.announcement = line
                if not child.wait_until_needed:
                    self._news.put(True)
            code = process.wait()
        if not self._stopping.is_set():
            self._tell_of_exit(child, code)
        return bool(line)

    def _launch(self, child: Child) -> "subprocess.Popen[bytes]":
        with self._log(child).open("ab") as log:
            return subprocess.Popen(
                command_line(child.service),
                env=child.environment | {LIFELINE: str(self._lifeline)},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                pass_fds=[self._lifeline],
                # In our own session, Ctrl-C would stop all the children at once, and not in order.
                start_new_session=True,
            )

    def _tell_of_exit(self, child: Child, code: int) -> None:
        cause = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
        if child.announcement or child.wait_until_needed:  # The others' work goes on without it.
            _tell(f"The {child.service} {cause}, and is starting again; see {self._log(child)}.")
            return
        last_line = self._last_line(child)
        # A service that refuses to start gives its reason in this form.
        if last_line.startswith(f"{child.service}: "):
            raise (InvalidArgument if code == _BAD_SETTINGS else FailedPrecondition)(last_line)
        raise FailedPrecondition(f"The {child.service} {cause} as it started; see {self._log(child)}.")

    def _stop(self) -> None:
        with self._launching:
            self._stopping.set()
        for child in reversed(self._children):
            if child.process:
                draining = child.service == "runtime-agent" and child.announcement
                child.process.send_signal(signal.SIGTERM if child.announcement else signal.SIGKILL)
                with suppress(subprocess.TimeoutExpired):
                    child.process.wait(None if draining else _STOP_SECONDS)
                child.process.kill()
                child.process.wait()
