"""`taskyard serve`. It loads nothing but the service, so that services start quickly."""

import os
import signal
import sys
import threading

from taskyard.rpc.loading import quick_imports

SERVICES = ("task-store", "scheduler", "gateway", "runtime-agent", "connector")
LIFELINE = "TASKYARD_LIFELINE"  # Under `up`, this variable names a pipe that closes when `up` ends.


def _die_with_supervisor(pipe: int) -> None:
    os.read(pipe, 1)
    # A service loses nothing by being killed, and its port is then free at once.
    os.kill(os.getpid(), signal.SIGKILL)


def serve(service: str, arguments: list[str]) -> int:
    """Run one service in this process, and return its exit code."""
    from importlib.metadata import entry_points  # This is slow to load, and only `serve` needs it.

    if pipe := int(os.environ.pop(LIFELINE, 0)):
        os.set_inheritable(pipe, False)
        threading.Thread(target=_die_with_supervisor, args=[pipe], daemon=True).start()
    with quick_imports():
        main = entry_points(group="taskyard.services")[service].load()
    return int(main(arguments))


def command_line(service: str, *arguments: str) -> list[str]:
    """How to start a service with this same Python. -P keeps the current folder's modules out."""
    return [sys.executable, "-P", "-m", "taskyard.cli", "serve", service, *arguments]
