"""The guard process. Its standard input is a socket, on which the runtime asks for keepers."""

import contextlib
import os
import select
import signal
import socket
import sys
import time
import traceback
from typing import NoReturn

from taskyard.runtime_agent.guard.descendants import Descendants, child_exits, reap
from taskyard.runtime_agent.guard.keeper import Keeper


class Guard:
    def __init__(self, requests: socket.socket) -> None:
        self._requests = requests
        self._descendants = Descendants()
        # Holding each leash open hides a killed keeper's end from the runtime until its orphans are gone.
        self._leashes: dict[int, int] = {}

    def run(self) -> None:
        exits = child_exits()
        sources = [exits, self._requests.fileno()]
        while self._requests.fileno() in sources or self._leashes:
            ready, _, _ = select.select(sources, [], [])
            if exits in ready:
                os.read(exits, 4096)
                self._bury_keepers()
            if self._requests.fileno() in ready:
                _, files, _, _ = socket.recv_fds(self._requests, 1, 4)
                if files:
                    self._fork_keeper(*files)
                else:
                    sources.remove(self._requests.fileno())

    def _fork_keeper(self, leash: int, *streams: int) -> None:
        try:
            if not (pid := os.fork()):
                self._become_keeper(leash, streams)
            self._leashes[pid] = leash
        except OSError:  # out of processes, which the runtime learns from the closed leash
            os.close(leash)
        for stream in streams:
            os.close(stream)

    def _become_keeper(self, leash: int, streams: tuple[int, ...]) -> NoReturn:
        try:
            self._requests.close()
            for other in self._leashes.values():
                os.close(other)
            Keeper(socket.socket(fileno=leash), streams).run()
            os._exit(0)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)

    def _bury_keepers(self) -> None:
        ended, _ = reap()
        leashes = [self._leashes.pop(pid) for pid in ended if pid in self._leashes]
        if any(ended.values()):  # a keeper was killed, and its orphans are now ours
            while self._descendants.signal(signal.SIGKILL, sparing=self._leashes):
                time.sleep(0.01)
        for leash in leashes:
            os.close(leash)


if __name__ == "__main__":
    # A signal meant for the whole service must not cut a drain short. Unlike SIG_IGN, a handler is not
    # passed on to the tools.
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    with contextlib.closing(socket.socket(fileno=sys.stdin.fileno())) as requests:
        Guard(requests).run()
