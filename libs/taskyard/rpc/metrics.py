"""The metrics of served calls, which every service that serves shares."""

from prometheus_client import Counter, Histogram

_CALLS = Counter("taskyard_rpcs", "Finished RPCs.", ["method", "code"])
_SECONDS = Histogram("taskyard_rpc_seconds", "Time taken by unary RPCs.", ["method"])


def record_call(method_name: str, code: str, seconds: float | None) -> None:
    """Count a finished call. For a stream `seconds` is None, since its length says nothing of speed."""
    _CALLS.labels(method_name, code).inc()
    if seconds is not None:
        _SECONDS.labels(method_name).observe(seconds)
