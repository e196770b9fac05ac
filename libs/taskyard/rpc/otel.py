"""Sends spans with the OpenTelemetry SDK, as its standard variables say. This is slow to import."""

import contextlib
import logging
import os
import threading
from collections.abc import Iterator
from contextvars import ContextVar

from opentelemetry.context import Context
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.trace import Span, SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from taskyard.core.errors import TaskyardError
from taskyard.rpc.tracing import TRACEPARENT_KEY, Attributes, Kind

_LAST_SEND_SECONDS = 2  # A collector that is down holds up a service's exit no longer than this.

_wanted_ids = ContextVar("wanted_ids", default="")


class _Ids(RandomIdGenerator):
    """Random IDs, but for a span whose children were told of it before it was made."""

    def generate_trace_id(self) -> int:
        return _wanted_id(1) or super().generate_trace_id()

    def generate_span_id(self) -> int:
        return _wanted_id(2) or super().generate_span_id()


def _wanted_id(place: int) -> int:
    return int(wanted.split("-")[place], 16) if (wanted := _wanted_ids.get()) else 0


def _without_the_header(record: logging.LogRecord) -> bool:
    record.msg, record.args = "A header in OTEL_EXPORTER_OTLP_HEADERS is not NAME=VALUE; it is left out.", ()
    return True


def _exporter() -> SpanExporter:
    # The SDK would quote a malformed header in the log, and headers hold the collector's key.
    logging.getLogger("opentelemetry.util.re").addFilter(_without_the_header)
    names = ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL")
    name = next((name for name in names if os.environ.get(name)), "")
    protocol = os.environ.get(name, "http/protobuf").strip()
    if protocol == "grpc":
        from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as over_grpc

        return over_grpc.OTLPSpanExporter()
    if protocol == "http/protobuf":
        from opentelemetry.exporter.otlp.proto.http import trace_exporter as over_http

        return over_http.OTLPSpanExporter()
    raise ValueError(f"{name} is {protocol!r}; use http/protobuf or grpc.")


def _context(parent: str) -> Context:
    return TraceContextTextMapPropagator().extract({TRACEPARENT_KEY: parent}, Context())


def _traceparent(span: Span) -> str:
    ids = span.get_span_context()
    return f"00-{ids.trace_id:032x}-{ids.span_id:016x}-{ids.trace_flags:02x}"


def _fail(span: Span, error: str) -> None:
    span.set_status(StatusCode.ERROR)
    span.set_attribute("error.type", error)


class OtelTracer:
    """A `tracing.Tracer`. It is not made the global one, so that no library adds spans with users' text."""

    def __init__(self, service: str) -> None:
        resource = Resource.create({"service.name": f"taskyard-{service}", "service.namespace": "taskyard"})
        self._provider = TracerProvider(
            resource=resource.merge(OTELResourceDetector().detect()),  # The variables outrank our names.
            id_generator=_Ids(),
            shutdown_on_exit=False,
        )
        self._provider.add_span_processor(BatchSpanProcessor(_exporter()))
        self._tracer = self._provider.get_tracer("taskyard")

    def close(self) -> None:
        """Send the spans that still wait, unless that takes long."""
        sending = threading.Thread(target=self._provider.shutdown, daemon=True)
        sending.start()
        sending.join(_LAST_SEND_SECONDS)

    @contextlib.contextmanager
    def span(self, name: str, parent: str, kind: Kind, attributes: Attributes) -> Iterator[str]:
        """Time the block. Of an error only the kind is kept, since its message may quote users' text."""
        span = self._tracer.start_span(name, _context(parent), SpanKind[kind.upper()], attributes)
        try:
            yield _traceparent(span)
        except Exception as error:
            _fail(span, error.code if isinstance(error, TaskyardError) else type(error).__name__)
            raise
        finally:
            span.end()

    def sample(self, name: str, parent: str) -> str:
        """Ask the sampler, with a span that is never ended and so never sent."""
        span = self._tracer.start_span(name, _context(parent))
        return _traceparent(span) if span.get_span_context().trace_flags.sampled else ""

    def record(
        self, name: str, own: str, parent: str, micros: tuple[int, int], attributes: Attributes, error: str
    ) -> None:
        """Send a span that is over."""
        start, end = micros
        token = _wanted_ids.set(own)
        try:
            span = self._tracer.start_span(
                name, _context(parent), attributes=attributes, start_time=start * 1000
            )
        finally:
            _wanted_ids.reset(token)
        if error:
            _fail(span, error)
        span.end(max(start, end) * 1000)
