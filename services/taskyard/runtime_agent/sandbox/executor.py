"""The first process of a shared offline sandbox. It runs one program after another; see `offline.py`.

Each request on standard input is a length and a marshalled tuple. Each answer is a `HEADER`, and then what
the program printed. Like the launcher, it imports little, and nothing of Taskyard.
"""

import ctypes
import marshal
import os
import struct
import sys

LENGTH = struct.Struct("<Q")
HEADER = struct.Struct("<iQQ?")  # the exit code, the sizes of both outputs, and whether it will run no more

_PR_SET_DUMPABLE = 4
_SIGNALS_THAT_PYTHON_IGNORES = (13, 25)  # SIGPIPE and SIGXFSZ


def _run(argv: list[str], cwd: str, env: dict[str, str], stdin: bytes) -> tuple[int, bytes, bytes]:
    with (
        os.fdopen(os.memfd_create("stdin"), "w+b") as given,
        os.fdopen(os.memfd_create("stdout"), "w+b") as printed,
        os.fdopen(os.memfd_create("stderr"), "w+b") as complaints,
    ):
        files = (given, printed, complaints)
        given.write(stdin)
        given.seek(0)
        streams = [(os.POSIX_SPAWN_DUP2, file.fileno(), number) for number, file in enumerate(files)]
        try:
            os.chdir(cwd)
            os.putenv("PATH", env.get("PATH", os.defpath))
            pid = os.posix_spawnp(
                argv[0], argv, env, file_actions=streams, setsigdef=_SIGNALS_THAT_PYTHON_IGNORES
            )
        except (OSError, ValueError) as error:
            return 127, b"", str(error).encode(errors="replace")
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        printed.seek(0)
        complaints.seek(0)
        return code, printed.read(), complaints.read()


def _has_descendants() -> bool:
    """As the first process of its namespace, it is the parent of whatever a program left running."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def _serve() -> None:
    # A program that the tool planted must not get at this process's memory or pipes, and forge answers.
    if ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, *[ctypes.c_ulong(0)] * 4):
        sys.exit("the executor cannot protect itself")
    requests, answers, is_last = sys.stdin.buffer, sys.stdout.buffer, False
    while not is_last and (length := requests.read(LENGTH.size)):
        code, printed, complaints = _run(*marshal.loads(requests.read(*LENGTH.unpack(length))))
        is_last = _has_descendants()  # They could meddle with the next program. They die with this process.
        answers.write(HEADER.pack(code, len(printed), len(complaints), is_last) + printed + complaints)
        answers.flush()


if __name__ == "__main__":
    _serve()
