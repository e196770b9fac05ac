"""The metrics that every service keeps of its RPCs."""

from prometheus_client import Counter, Histogram

_CALLS = Counter("taskyard_rpcs", "Finished RPCs.", ["method", "code"])
_SECONDS = Histogram("taskyard_rpc_seconds", "Time taken by unary RPCs.", ["method"])


def record_call(method: str, code: str, seconds: float | None) -> None:
    """`seconds` is None for a stream, whose length says nothing about speed."""
    _CALLS.labels(method, code).inc()
    if seconds is not None:
        _SECONDS.labels(method).observe(seconds)
