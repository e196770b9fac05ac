"""Ports that stay ours while the process that listens on them is down."""

import random
import socket

# Below the range from which the kernel picks ports for outgoing connections and for port 0.
_CANDIDATES = range(20_000, 32_000)
_claims = []


def reserve_port():
    """A free TCP port. Holding its UDP twin until we exit keeps parallel test runs away from it."""
    for port in random.SystemRandom().sample(_CANDIDATES, 200):
        claim = socket.socket(type=socket.SOCK_DGRAM)
        try:
            claim.bind(("127.0.0.1", port))
            socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            claim.close()
        else:
            _claims.append(claim)
            return port
    raise RuntimeError("Found no free port.")


def reserve_address():
    return f"127.0.0.1:{reserve_port()}"
