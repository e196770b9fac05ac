"""What every target is held to, beside its own property."""

import functools
import logging
import os
import resource
import signal
import sys
from contextlib import contextmanager

from taskyard.core.limits import MIB

CPU_SECONDS = 10
GROWTH_BYTES = 200 * MIB

_CHANGES = ("os.mkdir", "os.remove", "os.rmdir", "os.truncate")
_CHANGES_TO_SECOND_PATH = ("os.rename", "os.symlink", "os.link")
_watches = []


class OutOfBounds(BaseException):
    """This is no Exception, so that the code under test cannot take it for bad input."""


class _Watch(logging.Handler):
    def __init__(self, folder):
        super().__init__()
        self.folder = os.path.realpath(folder)
        self.errors = []

    def emit(self, record):
        if record.exc_info:
            self.errors.append(record.exc_info[1])

    def stop(self, why):
        self.errors.append(OutOfBounds(why))
        raise self.errors[-1]


@contextmanager
def bounded(folder, cpu_seconds=CPU_SECONDS):
    """Fail a block that spins, swells, writes outside `folder`, or logs a traceback.

    It counts CPU time, so a busy machine makes no difference. A write is stopped before it happens.
    """
    _listen_for_writes()
    watch, peak = _Watch(folder), _peak_bytes()
    earlier = signal.signal(signal.SIGPROF, lambda *_: watch.stop(f"It took over {cpu_seconds} s of CPU."))
    logging.root.addHandler(watch)
    _watches.append(watch)
    signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        _watches.remove(watch)
        logging.root.removeHandler(watch)
        signal.signal(signal.SIGPROF, earlier)
        if watch.errors:  # Whatever else the block raised followed from this.
            raise watch.errors[0]
    if _peak_bytes() - peak > GROWTH_BYTES:
        raise OutOfBounds(f"The process grew by over {GROWTH_BYTES // MIB} MiB.")


def _peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


@functools.cache
def _listen_for_writes():
    sys.addaudithook(_audit)


def _audit(event, arguments):
    if not _watches:
        return
    if event in _CHANGES or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
        path = arguments[0]
    elif event in _CHANGES_TO_SECOND_PATH:
        path = arguments[1]
    else:
        return
    # A bare name is one under an open folder, which Python does not name here.
    if isinstance(path, int) or "/" not in (path := os.fsdecode(path)) or "__pycache__" in path:
        return
    watch = _watches[-1]
    if not f"{os.path.realpath(path)}/".startswith(f"{watch.folder}/"):
        watch.stop(f"It wrote outside its folder, to {path!r}.")
