"""Tracing, as the rest of the code sees it. While it is off, everything here does nothing.

A span is named by its W3C `traceparent`, a string that can be sent and stored as it is. OpenTelemetry is
loaded only by `rpc.otel`, and only by a service that has been told where to send spans.
"""

import contextlib
import functools
import re
import sys
from collections.abc import Callable, Coroutine, Iterator, Mapping
from contextvars import ContextVar
from typing import Any, Literal, ParamSpec, Protocol, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

TRACEPARENT_KEY = "traceparent"

Attributes = Mapping[str, str | int | bool]
Kind = Literal["internal", "server", "client"]

# These calls repeat while nothing happens, so a trace for each would bury those that matter.
_BOOKKEEPING = frozenset({"PullEvents", "AcknowledgeEvents", "ReportForge", "ReportDelivery"})
_TRACEPARENT = r"(?!ff)([0-9a-f]{2})-((?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2})(-.*)?"


class Tracer(Protocol):
    """What makes spans. An empty `parent` begins a new trace."""

    def span(
        self, name: str, parent: str, kind: Kind, attributes: Attributes
    ) -> contextlib.AbstractContextManager[str]:
        """Time the block as a span, and yield that span's `traceparent`."""

    def sample(self, name: str, parent: str) -> str:
        """The `traceparent` of a span that is not sent now, or empty if the sampler leaves it out."""

    def record(
        self, name: str, own: str, parent: str, micros: tuple[int, int], attributes: Attributes, error: str
    ) -> None:
        """Send a span that is over, under the IDs in `own`, with its first and last moment."""


tracer: Tracer | None = None
_current = ContextVar("traceparent", default="")


def current() -> str:
    """The span that this code runs under; empty if there is none."""
    return _current.get()


def checked(traceparent: str) -> str:
    """A caller's `traceparent` in the form of version 00. W3C has a malformed one ignored, so it is empty."""
    match = re.fullmatch(_TRACEPARENT, traceparent.strip()) if traceparent else None
    return f"00-{match[2]}" if match and not (match[1] == "00" and match[3]) else ""


def derived(traceparent: str, name: str) -> str:
    """The span of this name in the same trace. Any process can work it out, before or after it is sent."""
    import hashlib  # The command line never needs it.

    version, trace_id, _, flags = traceparent.split("-")
    return "-".join([version, trace_id, hashlib.sha256(name.encode()).hexdigest()[:16], flags])


@contextlib.contextmanager
def under(traceparent: str) -> Iterator[None]:
    """Run the block under this span, or with an empty `traceparent` under none."""
    token = _current.set(traceparent)
    try:
        yield
    finally:
        _current.reset(token)


def carried(work: Callable[[Any], T]) -> Callable[[Any], T]:
    """`work`, made to run under the current span on whichever thread calls it."""
    if not (traceparent := _current.get()):
        return work
    return under(traceparent)(work)


def with_parent(metadata: Any) -> Any:
    """An outgoing call's metadata, with the current span's `traceparent` if there is one."""
    traceparent = _current.get() or _of_the_application()
    return (*metadata, (TRACEPARENT_KEY, traceparent)) if traceparent else metadata


def _of_the_application() -> str:
    """The current span of a program that uses both the SDK and OpenTelemetry."""
    if tracer or not (get_span := getattr(sys.modules.get("opentelemetry.trace"), "get_current_span", None)):
        return ""
    span = get_span().get_span_context()
    return f"00-{span.trace_id:032x}-{span.span_id:016x}-{span.trace_flags:02x}" if span.is_valid else ""


@contextlib.contextmanager
def _span(active: Tracer, name: str, parent: str, kind: Kind, attributes: Attributes) -> Iterator[None]:
    with active.span(name, parent, kind, attributes) as own, under(own):
        yield


_NO_SPAN = contextlib.nullcontext()


def call(path: str, kind: Kind, parent: str = "") -> contextlib.AbstractContextManager[None]:
    """Time a unary RPC as a span, if it is part of a trace. Only a call that changes something begins one."""
    if not tracer or not ((parent := parent or _current.get()) or path in _paths_that_begin_traces()):
        return _NO_SPAN
    name = path.removeprefix("/")
    return _span(tracer, name, parent, kind, {"rpc.system.name": "grpc", "rpc.method": name})


@functools.cache
def _paths_that_begin_traces() -> frozenset[str]:
    from taskyard.rpc.methods import public_methods  # The command line loads only the protos that it uses.

    return frozenset(m.path for m in public_methods() if not m.read_only and m.name not in _BOOKKEEPING)


def stage(
    name: str,
) -> Callable[[Callable[P, Coroutine[Any, Any, T]]], Callable[P, Coroutine[Any, Any, T]]]:
    """Decorate a coroutine function, so that each run of it that is part of a trace is a span."""

    def decorate(work: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, Coroutine[Any, Any, T]]:
        async def timed(active: Tracer, /, *args: P.args, **kwargs: P.kwargs) -> T:
            with _span(active, name, _current.get(), "internal", {}):
                return await work(*args, **kwargs)

        @functools.wraps(work)
        def begin(*args: P.args, **kwargs: P.kwargs) -> Coroutine[Any, Any, T]:
            return timed(tracer, *args, **kwargs) if tracer and _current.get() else work(*args, **kwargs)

        return begin

    return decorate
