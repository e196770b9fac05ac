"""The first program in a sandbox. It opens the ports that the runtime will serve, and becomes the program.

It gets its orders over a Unix socket, so that the program's variables neither show on a command line nor
reach bubblewrap, which starts outside the sandbox. It answers with the listening sockets, and then says
nothing unless it fails. `starting.py` is the other end.

It runs before every program, so it imports only what is built into Python and nothing of Taskyard.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import marshal
import os
import resource
import sys


def _listen(address: str, port: int) -> _socket.socket:
    listener = _socket.socket(_socket.AF_INET6 if ":" in address else _socket.AF_INET)
    listener.bind((address, port))
    listener.listen(512)
    return listener


def _launch(runtime: _socket.socket) -> None:
    orders = marshal.loads(b"".join(iter(lambda: runtime.recv(1 << 20), b"")))
    for path, inode in orders["inodes"].items():
        if os.stat(path).st_ino != inode:  # noqa: PTH116
            sys.exit(f"{path} was replaced while the sandbox was being made")
    listeners = [_listen(*address) for address in orders["listen"]]
    files = b"".join(listener.fileno().to_bytes(4, sys.byteorder) for listener in listeners)
    runtime.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, files)] if files else [])
    if most := orders["max_processes"]:
        ceiling = resource.getrlimit(resource.RLIMIT_NPROC)[1]
        most = most if ceiling == resource.RLIM_INFINITY else min(most, ceiling)
        resource.setrlimit(resource.RLIMIT_NPROC, (most, most))
    # Python ignores two of these and bubblewrap the third, and a program would inherit that.
    for number in (_signal.SIGPIPE, _signal.SIGXFSZ, _signal.SIGTERM):
        _signal.signal(number, _signal.SIG_DFL)
    try:
        os.chdir(orders["cwd"])
        os.execvpe(orders["argv"][0], orders["argv"], orders["env"])
    except (OSError, ValueError) as error:  # ValueError is a NUL byte, or `=` in a variable's name
        runtime.sendall(b"%d" % getattr(error, "errno", 22))


if __name__ == "__main__":
    connection = _socket.socket(_socket.AF_UNIX)
    connection.connect(sys.argv[1])
    _launch(connection)
