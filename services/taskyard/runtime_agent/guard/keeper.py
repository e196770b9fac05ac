"""A keeper: it runs one program at a time, and answers for everything that the program starts."""

import contextlib
import errno
import json
import os
import select
import signal
import socket
import subprocess
import time
from typing import Any

from taskyard.runtime_agent.guard.descendants import (
    ADOPTS_ORPHANS,
    Descendants,
    child_exits,
    die_with_parent,
    reap,
)
from taskyard.runtime_agent.guard.limits import Limits
from taskyard.runtime_agent.system.lease import now

GRACE_SECONDS = 3  # from SIGTERM to SIGKILL
_TICK_SECONDS = 0.2  # Timers stand still while the machine sleeps, so the clock is read this often.
_ENDING_TICK_SECONDS = 0.05
# A keeper may not signal some processes, such as those started through sudo, and cannot wait for ever.
_LOOKS_BEFORE_GIVING_UP = 20


def receive_request(requests: socket.socket) -> list[int]:
    """Wait for the files that come with a program, in the order of `Keeper`'s. Empty if the sender left."""
    try:
        return socket.recv_fds(requests, 1, 5)[1]
    except ConnectionError:
        return []


def serve(requests: socket.socket) -> None:
    """Keep one program after another, until the guard closes the socket or a process cannot be ended."""
    descendants, exits = Descendants(), child_exits()
    while files := receive_request(requests):
        orders, news, *streams = files
        if not Keeper(orders, news, streams, descendants, exits).run():
            return
        os.close(orders)
        os.close(news)
        with contextlib.suppress(ConnectionError):
            requests.send(b"i")


class Keeper:
    """Keeps one program: it obeys the pipe `orders`, and reports on the pipe `news`.

    `streams` become the program's standard input, output and error. `exits` is from `child_exits`.
    """

    def __init__(
        self, orders: int, news: int, streams: list[int], descendants: Descendants, exits: int
    ) -> None:
        self._orders_pipe = orders
        self._news_pipe = news
        self._streams = streams
        self._descendants = descendants
        self._exits = exits
        self._sources = [self._exits, orders]
        self._unread = b""
        self._orders: dict[str, Any] = {"lease": 0.0, "stop": False}
        self._limits = Limits(self._orders, self._descendants)
        self._program: subprocess.Popen[bytes] | None = None

    def run(self) -> bool:
        """Start the program once it has a lease, and end it in time. Return whether all of it is gone."""
        while not self._must_end() and self._lapsed():
            self._listen(_TICK_SECONDS)
        program = None if self._orders["stop"] else self._start()
        for stream in self._streams:
            os.close(stream)
        if program:
            self._watch(program)
            self._end_all()
        return not self._any_left()

    def _must_end(self) -> bool:
        if not self._orders["stop"] and (why := self._limits.exceeded()):
            self._orders["stop"] = True
            self._tell(overdue=why)
        return bool(self._orders["stop"])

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
                # This is the last resort if keeper and guard are both killed. It takes a slow fork, which
                # is not worth its while for the short programs that have a deadline.
                preexec_fn=None if "seconds" in self._orders else die_with_parent,
                **self._orders["options"],
            )
            self._tell(started=True)
        except OSError as error:
            self._tell(errno=error.errno, filename=error.filename)
        except ValueError:  # An argument holds a NUL byte, or a variable's name holds `=`.
            self._tell(errno=errno.EINVAL, filename=self._orders["argv"][0])
        return self._program

    def _watch(self, program: "subprocess.Popen[bytes]") -> None:
        """Enforce the lease and the limits, until the program ends or must be ended."""
        frozen = False
        while program.returncode is None and not self._must_end():
            if self._lapsed() != frozen:
                frozen = not frozen
                if frozen:
                    self._descendants.freeze()
                else:
                    self._descendants.signal(signal.SIGCONT)
            elif not ADOPTS_ORPHANS:
                self._descendants.scan()
            began = time.monotonic()
            self._listen(_TICK_SECONDS if frozen else min(_TICK_SECONDS, self._orders["lease"] - now()))
            if not frozen:
                self._limits.count(time.monotonic() - began)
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
        if self._orders_pipe in ready:
            data = os.read(self._orders_pipe, 1 << 16)
            *lines, self._unread = (self._unread + data).split(b"\n")
            for line in lines:
                self._orders.update(json.loads(line))
            if not data:  # The runtime is gone.
                self._sources.remove(self._orders_pipe)
                self._orders.update(lease=0.0, stop=True)

    def _tell(self, **news: object) -> None:
        with contextlib.suppress(BrokenPipeError):
            os.write(self._news_pipe, json.dumps(news).encode() + b"\n")
