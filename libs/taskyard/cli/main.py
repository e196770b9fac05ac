"""The entry point of the `taskyard` command."""

import atexit
import contextlib
import gc
import os
import sys
from collections.abc import Sequence

from taskyard.cli.serve import SERVICES, serve


def main(argv: Sequence[str] | None = None) -> int:
    """Run a service or a command, and return its exit code."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    if len(arguments) > 1 and arguments[0] == "serve" and arguments[1] in SERVICES:
        return serve(arguments[1], arguments[2:])
    # gRPC's own messages would only repeat the errors that we print.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    exit_codes: list[int] = []
    if argv is None:  # This is the first handler to be registered, and so the last to run.
        atexit.register(_leave_at_once, exit_codes)
    gc.disable()  # Imported objects live until the exit, so looking for garbage among them only costs time.
    from taskyard.cli.root import run

    gc.freeze()
    gc.enable()
    exit_codes.append(run(arguments))
    return exit_codes[0]


def _leave_at_once(exit_codes: list[int]) -> None:
    """End a command that has returned, without the tenth of its time that unloading all modules takes."""
    with contextlib.suppress(OSError, ValueError):  # If output is lost, Python's usual exit says so.
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
        if exit_codes:
            os._exit(exit_codes[0])
