"""Finding, signalling and reaping the processes beneath this one."""

import contextlib
import ctypes
import os
import signal
import sys
from collections.abc import Container

import psutil

ADOPTS_ORPHANS = sys.platform == "linux"

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))


def die_with_parent() -> None:
    """Have Linux kill this process when its parent ends. Elsewhere it does nothing."""
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def child_exits() -> int:
    """Return a file that turns readable whenever a child ends."""
    readable, writable = os.pipe()
    os.set_blocking(writable, False)
    signal.set_wakeup_fd(writable, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    return readable


def reap() -> tuple[dict[int, int], bool]:
    """The exit codes of the children that have ended, and whether any child is left."""
    ended: dict[int, int] = {}
    try:
        while (child := os.waitpid(-1, os.WNOHANG))[0]:
            ended[child[0]] = os.waitstatus_to_exitcode(child[1])
    except ChildProcessError:
        return ended, False
    return ended, True


def _is_alive(process: psutil.Process) -> bool:
    try:
        # A process whose first thread has ended looks like a zombie, though its others run on.
        return process.is_running() and (
            process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
        )
    except psutil.Error:
        return False


class Descendants:
    """Everything beneath this process. psutil knows each by its start time too, so a reused ID is safe."""

    def __init__(self) -> None:
        _prctl(_PR_SET_CHILD_SUBREAPER, 1)
        # Outside Linux an orphan leaves our tree, so only an earlier scan can find it again.
        self._seen: list[psutil.Process] = []

    def scan(self, sparing: Container[int] = ()) -> list[psutil.Process]:
        """List the living ones, parents first. The children in `sparing` are left out, with theirs."""
        for child in psutil.Process().children():
            if child.pid not in sparing:
                with contextlib.suppress(psutil.NoSuchProcess):
                    self._seen += [child, *child.children(recursive=True)]
        self._seen = list(filter(_is_alive, dict.fromkeys(self._seen)))
        return list(self._seen)

    def cpu_seconds(self) -> dict[int, float]:
        """The processor time that each has used, by its ID."""
        used = {}
        for process in self.scan():
            with contextlib.suppress(psutil.Error):
                used[process.pid] = sum(process.cpu_times())
        return used

    def wait_for_disk(self) -> bool:
        """Whether any of those that the last scan found is waiting for a disk."""
        for process in self._seen:
            with contextlib.suppress(psutil.Error):
                if process.status() == psutil.STATUS_DISK_SLEEP:
                    return True
        return False

    def signal(self, number: int, sparing: Container[int] = ()) -> set[psutil.Process]:
        """Signal them all, and return those that were reached.

        Parents go first, or one could take its child's end for an ordinary one, and start its next command.
        """
        reached = set()
        for process in self.scan(sparing):
            with contextlib.suppress(psutil.NoSuchProcess, psutil.AccessDenied):
                process.send_signal(number)
                reached.add(process)
        return reached

    def freeze(self) -> None:
        """Stop them all, also those that are born meanwhile."""
        frozen: set[psutil.Process] = set()
        while newly := self.signal(signal.SIGSTOP) - frozen:
            frozen |= newly
