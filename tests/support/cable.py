"""A TCP forwarder on loopback, which a test can cut as it would a network cable."""

import socket
import struct
import threading
import time
from contextlib import suppress

from tests.support.ports import reserve_port

_RESET_ON_CLOSE = struct.pack("ii", 1, 0)


class Cable:
    """Dial `address` to reach `target`."""

    def __init__(self, target):
        self.target = target  # A change applies to new connections.
        self.delay = 0  # how many seconds each piece of data is held up
        self._listener = socket.create_server(("127.0.0.1", reserve_port()))
        self.address = "{}:{}".format(*self._listener.getsockname())
        self._lock = threading.Lock()
        self._sockets = set()
        self._refusing = self._closed = False
        self._flowing = threading.Event()
        self._flowing.set()
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self, *, silent=False):
        """Reset all connections, and new ones too; or, if `silent`, hold every byte until `mend`."""
        if silent:
            self._flowing.clear()
            return
        with self._lock:
            self._refusing = True
            for end in self._sockets:
                with suppress(OSError):
                    end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
            _shut(*self._sockets)

    def mend(self):
        self._refusing = False
        self._flowing.set()

    def close(self):
        self._closed = True
        self.cut()
        self._flowing.set()
        with suppress(OSError):  # unless another caller has just done so, wake the accepting thread
            socket.create_connection(self._listener.getsockname()).close()

    def _accept(self):
        with self._listener:
            while not self._closed:
                with suppress(ConnectionError):
                    caller, _ = self._listener.accept()
                    threading.Thread(target=self._carry, args=[caller], daemon=True).start()

    def _carry(self, caller):
        self._flowing.wait()
        with suppress(OSError), caller, socket.create_connection(self.target.rsplit(":", 1)) as callee:
            with self._lock:
                if self._refusing:
                    return
                self._sockets |= {caller, callee}
            back = threading.Thread(target=self._copy, args=[callee, caller], daemon=True)
            back.start()
            self._copy(caller, callee)
            back.join()
            with self._lock:
                self._sockets -= {caller, callee}

    def _copy(self, source, sink):
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 16):
                if self.delay:
                    time.sleep(self.delay)
                self._flowing.wait()
                sink.sendall(data)
        self._flowing.wait()  # silence hides a hang-up too
        _shut(source, sink)


def _shut(*sockets):
    for end in sockets:
        with suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)
