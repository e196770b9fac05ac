"""A keeper: it starts one program, and answers for everything that the program starts."""

import contextlib
import errno
import json
import os
import select
import signal
import socket
import subprocess
from collections.abc import Sequence
from typing import Any

from taskyard.runtime_agent.guard.descendants import (
    ADOPTS_ORPHANS,
    Descendants,
    child_exits,
    die_with_parent,
    reap,
)
from taskyard.runtime_agent.system.lease import now

GRACE_SECONDS = 3  # from SIGTERM to SIGKILL
_TICK_SECONDS = 0.2  # timers stand still while the machine sleeps, so the clock is read this often
_ENDING_TICK_SECONDS = 0.05
_LOOKS_BEFORE_GIVING_UP = 20  # on processes that we may not signal, such as those started through sudo


class Keeper:
    def __init__(self, leash: socket.socket, streams: Sequence[int]) -> None:
        self._leash = leash
        self._streams = streams
        self._descendants = Descendants()
        self._exits = child_exits()
        self._sources = [self._exits, leash.fileno()]
        self._unread = b""
        self._orders: dict[str, Any] = {"lease": 0.0, "stop": False}
        self._program: subprocess.Popen[bytes] | None = None

    def run(self) -> None:
        while self._lapsed() and not self._orders["stop"]:
            self._listen(_TICK_SECONDS)
        if not self._orders["stop"] and (program := self._start()):
            self._watch(program)
            self._end_all()

    def _lapsed(self) -> bool:
        return bool(now() >= self._orders["lease"])

    def _start(self) -> "subprocess.Popen[bytes] | None":
        stdin, stdout, stderr = self._streams
        try:
            self._program = subprocess.Popen(
                self._orders["argv"],
                cwd=self._orders["cwd"],
                env=self._orders["env"],
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
                preexec_fn=die_with_parent,  # the last resort, should keeper and guard be killed together
                **self._orders["account"],
            )
            self._tell(started=True)
        except OSError as error:
            self._tell(errno=error.errno, filename=error.filename)
        except ValueError:  # a NUL byte, or a variable's name with `=` in it
            self._tell(errno=errno.EINVAL, filename=self._orders["argv"][0])
        for stream in self._streams:
            os.close(stream)
        return self._program

    def _watch(self, program: "subprocess.Popen[bytes]") -> None:
        """Enforce the lease, until the program ends or must."""
        frozen = False
        while program.returncode is None and not self._orders["stop"]:
            if self._lapsed() != frozen:
                frozen = not frozen
                if frozen:
                    self._descendants.freeze()
                else:
                    self._descendants.signal(signal.SIGCONT)
            elif not ADOPTS_ORPHANS:
                self._descendants.scan()
            self._listen(_TICK_SECONDS if frozen else min(_TICK_SECONDS, self._orders["lease"] - now()))
            self._reap(stopped=False)

    def _end_all(self) -> None:
        """Ask what is left to end, then make it. What has no lease gets no more time to run."""
        if self._any_left() and not self._lapsed():
            self._descendants.signal(signal.SIGTERM)
        grace_ends, vain_looks = now() + GRACE_SECONDS, 0
        while self._any_left() and vain_looks < _LOOKS_BEFORE_GIVING_UP:
            if self._lapsed() or now() >= grace_ends:
                vain_looks = 0 if self._descendants.signal(signal.SIGKILL) else vain_looks + 1
            self._listen(_ENDING_TICK_SECONDS)

    def _any_left(self) -> bool:
        return self._reap(stopped=True) or (not ADOPTS_ORPHANS and bool(self._descendants.scan()))

    def _reap(self, stopped: bool) -> bool:
        ended, children_left = reap()
        if self._program and self._program.returncode is None and self._program.pid in ended:
            self._program.returncode = ended[self._program.pid]
            self._tell(exit=self._program.returncode, stopped=stopped)
        return children_left

    def _listen(self, timeout: float) -> None:
        ready, _, _ = select.select(self._sources, [], [], max(timeout, 0))
        if self._exits in ready:
            os.read(self._exits, 4096)
        if self._leash.fileno() in ready:
            try:
                data = self._leash.recv(1 << 20)
            except ConnectionError:
                data = b""
            *lines, self._unread = (self._unread + data).split(b"\n")
            for line in lines:
                self._orders.update(json.loads(line))
            if not data:  # the runtime is gone
                self._sources.remove(self._leash.fileno())
                self._orders.update(lease=0.0, stop=True)

    def _tell(self, **news: object) -> None:
        with contextlib.suppress(ConnectionError):
            self._leash.sendall(json.dumps(news).encode() + b"\n")
