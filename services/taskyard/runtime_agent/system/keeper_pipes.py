"""The runtime's end of the two pipes to a keeper. `guard/__init__.py` says what they carry."""

import asyncio
import json
import os
from collections.abc import Callable
from typing import Any


class KeeperPipes:
    """Sends orders and receives news, from callbacks of the event loop.

    They are pipes, and not one socket, because the keeper's ends travel to the guard in a message. If the
    sender closes a socket that is still on its way, macOS can take it for garbage and shut it down.
    """

    def __init__(self, on_news: Callable[[dict[str, Any]], None], on_end: Callable[[], None]) -> None:
        their_orders, self._orders = os.pipe()
        self._news, their_news = os.pipe()
        self.keepers_ends = (their_orders, their_news)  # The caller hands these over, and closes them.
        self._on_news = on_news
        self._on_end = on_end
        self._loop = asyncio.get_running_loop()
        self._unsent = self._unread = b""
        self._is_open = True
        os.set_blocking(self._orders, False)
        self._loop.add_reader(self._news, self._read)

    def send(self, orders: dict[str, Any]) -> None:
        """Send the orders without waiting. Those for a keeper that has ended are dropped."""
        if self._is_open:
            self._unsent += json.dumps(orders).encode() + b"\n"
            self._write()

    def _write(self) -> None:
        try:
            self._unsent = self._unsent[os.write(self._orders, self._unsent) :]
        except BlockingIOError:
            pass
        except BrokenPipeError:  # The keeper has ended, but its last news may still wait to be read.
            self._unsent = b""
        if self._unsent:
            self._loop.add_writer(self._orders, self._write)
        else:
            self._loop.remove_writer(self._orders)

    def _read(self) -> None:
        data = os.read(self._news, 4096)
        *lines, self._unread = (self._unread + data).split(b"\n")
        for line in lines:
            self._on_news(json.loads(line))
        if not data:
            self._is_open = False
            self._loop.remove_reader(self._news)
            self._loop.remove_writer(self._orders)
            os.close(self._news)
            os.close(self._orders)
            self._on_end()
