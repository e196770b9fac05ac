"""The guard process. Its standard input is a socket, on which the runtime asks for keepers."""

import contextlib
import fcntl
import os
import selectors
import signal
import socket
import sys
import termios
import time
import traceback
from dataclasses import dataclass
from typing import NoReturn

from taskyard.runtime_agent.guard import keeper
from taskyard.runtime_agent.guard.descendants import Descendants, child_exits, reap

# Forking a keeper takes several times as long as a git command, so a few stay for the next programs.
_MOST_IDLE_KEEPERS = 4


@dataclass(eq=False)
class _Child:
    """A keeper, as the guard sees it."""

    requests: socket.socket
    # The guard holds the news pipe open too. So if the keeper is killed, the runtime does not take its
    # programs for gone before the guard has killed them.
    news_pipe: int | None = None

    def close_news_pipe(self) -> None:
        if self.news_pipe is not None:
            os.close(self.news_pipe)
            self.news_pipe = None


class Guard:
    """Passes each request to a keeper, and kills what a killed keeper leaves behind."""

    def __init__(self, requests: socket.socket) -> None:
        self._requests = requests
        self._descendants = Descendants()
        self._selector = selectors.DefaultSelector()
        self._keepers: dict[int, _Child] = {}  # by process ID
        self._idle: list[_Child] = []
        self._has_runtime = True

    @property
    def is_alone(self) -> bool:
        """Whether nothing lives beneath it. A process that may not be signalled outlives its keeper."""
        return not self._descendants.scan()

    def run(self) -> None:
        """Serve until the runtime has closed its socket and every keeper has ended."""
        exits = child_exits()
        for source in (exits, self._requests):
            self._selector.register(source, selectors.EVENT_READ)
        while self._has_runtime or self._keepers:
            # One event at a time, since handling it may close the file of another.
            for event, _ in self._selector.select()[:1]:
                if event.fd == exits:
                    os.read(exits, 4096)
                    self._bury_keepers()
                elif event.fileobj is self._requests:
                    self._take_request()
                else:
                    self._hear_from(event.data)
            while len(self._idle) > (_MOST_IDLE_KEEPERS if self._has_runtime else 0):
                self._dismiss(self._idle[0])

    def _take_request(self) -> None:
        if not (files := keeper.receive_request(self._requests)):
            self._selector.unregister(self._requests)
            self._has_runtime = False
            return
        # If no keeper can be had, the runtime learns it from the closed news pipe.
        with contextlib.suppress(OSError):
            child = self._idle.pop() if self._idle else self._fork_keeper(files)
            socket.send_fds(child.requests, [b"k"], files)
            child.news_pipe = files.pop(1)
        for file in files:
            os.close(file)

    def _hear_from(self, child: _Child) -> None:
        with contextlib.suppress(ConnectionError):
            if child.requests.recv(1):  # Its program is gone, with all that it started.
                child.close_news_pipe()
                self._idle.append(child)
                return
        self._dismiss(child)

    def _dismiss(self, child: _Child) -> None:
        """Close the keeper's socket, which makes an idle one exit."""
        if child in self._idle:
            self._idle.remove(child)
        if child.requests.fileno() >= 0:
            self._selector.unregister(child.requests)
            child.requests.close()

    def _fork_keeper(self, files: list[int]) -> _Child:
        ours, theirs = socket.socketpair()
        with theirs:
            if not (pid := os.fork()):
                ours.close()
                self._become_keeper(theirs, files)
        child = self._keepers[pid] = _Child(ours)
        self._selector.register(ours, selectors.EVENT_READ, child)
        return child

    def _become_keeper(self, requests: socket.socket, files: list[int]) -> NoReturn:
        try:
            self._selector.close()
            self._requests.close()
            for other in self._keepers.values():
                other.requests.close()
                other.close_news_pipe()
            for file in files:
                os.close(file)
            keeper.serve(requests)
            os._exit(0)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)

    def _bury_keepers(self) -> None:
        ended, _ = reap()
        children = [self._keepers.pop(pid) for pid in ended if pid in self._keepers]
        if any(ended.values()):  # A keeper was killed, and its orphans are now our children.
            while self._descendants.signal(signal.SIGKILL, sparing=self._keepers):
                time.sleep(0.01)
        for child in children:
            self._dismiss(child)
            child.close_news_pipe()


def _run_last_command(pipe: int, argv: list[str]) -> None:
    """Become the command, unless the runtime has emptied the pipe, as it does when it ends in order."""
    if any(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4))):
        os.dup2(pipe, 0)
        os.execv(argv[0], argv)


if __name__ == "__main__":
    # A signal meant for the whole service must not cut a drain short. Unlike SIG_IGN, a handler is not
    # passed on to the tools.
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    with contextlib.closing(socket.socket(fileno=sys.stdin.fileno())) as requests:
        guard = Guard(requests)
        guard.run()
    if sys.argv[1:] and guard.is_alone:
        _run_last_command(int(sys.argv[1]), sys.argv[2:])
