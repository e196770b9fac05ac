"""The entry point of the `taskyard` command."""

import gc
import os
import sys
from collections.abc import Sequence

from taskyard.cli.serve import SERVICES, serve


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    if len(arguments) > 1 and arguments[0] == "serve" and arguments[1] in SERVICES:
        return serve(arguments[1], arguments[2:])
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # its errors reach the user through ours
    gc.disable()  # what imports make lives for good, so collecting it only slows the start and the exit
    from taskyard.cli.root import run

    gc.freeze()
    gc.enable()
    return run(arguments)
