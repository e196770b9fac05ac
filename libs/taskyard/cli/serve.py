"""`taskyard serve`. It loads nothing but the service, so that services start quickly."""

import os
import signal
import sys
import threading

from taskyard.rpc.loading import quick_imports

SERVICES = ("task-store", "scheduler", "gateway", "runtime-agent", "connector")
LIFELINE = "TASKYARD_LIFELINE"  # under `up`, a pipe that ends when `up` does


def _die_with_supervisor(pipe: int) -> None:
    os.read(pipe, 1)
    os.kill(os.getpid(), signal.SIGKILL)  # services lose nothing by it, and their ports are free at once


def serve(service: str, arguments: list[str]) -> int:
    from importlib.metadata import entry_points  # slow to load, and no other command needs it

    if pipe := int(os.environ.pop(LIFELINE, 0)):
        os.set_inheritable(pipe, False)
        threading.Thread(target=_die_with_supervisor, args=[pipe], daemon=True).start()
    with quick_imports():
        main = entry_points(group="taskyard.services")[service].load()
    return int(main(arguments))


def command_line(service: str, *arguments: str) -> list[str]:
    """How to start a service with this same Python. -P keeps the current folder's modules out."""
    return [sys.executable, "-P", "-m", "taskyard.cli", "serve", service, *arguments]
