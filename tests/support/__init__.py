"""The harness that the tests, the benchmarks and the chaos run share. `docs/testing.md` describes it."""

import os

# gRPC's fork handlers can crash a child between fork and exec. Our children always exec.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
