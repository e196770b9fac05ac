"""The entry point of the `taskyard` command."""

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
    gc.disable()  # Imported objects live until the exit, so looking for garbage among them only costs time.
    from taskyard.cli.root import run

    gc.freeze()
    gc.enable()
    return run(arguments)
