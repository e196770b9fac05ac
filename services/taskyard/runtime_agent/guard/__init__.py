"""What ties tools to their runtime's life and lease, even when the runtime is killed or hangs.

    runtime ─► guard ─► keeper ─► program ─► its descendants

The guard is a small process with no gRPC and no threads, so it can fork. It forks a keeper for each
program, and the keeper starts it: no program ever runs unwatched. On Linux a keeper adopts its program's
orphans, so whatever the program starts stays beneath the keeper, and nothing else is ever signalled.

The runtime holds each keeper by a socket, its leash, which carries lines of JSON:

    down   {"argv", "cwd", "env", "account", "lease"}, then any of {"lease": deadline} and {"stop": true}
    up     {"started": true} or {"errno", "filename"}, then {"exit": code, "stopped": bool}

When the runtime's end closes, the keeper kills everything. When the other end closes, everything is gone.
"""
