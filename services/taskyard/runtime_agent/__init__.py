"""The runtime-agent: runs coding tools, and reports on them over one stream."""

import os

# Starting a program as another user takes a real fork, and gRPC's fork handlers crash some of those children.
# No child uses gRPC. This is read when gRPC is first imported.
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"
