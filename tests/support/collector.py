"""A receiver of OTLP traces on loopback, over HTTP and gRPC."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import grpc
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as otlp
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc as otlp_grpc

from tests.support.receivers import Receiver
from tests.support.waiting import eventually


@dataclass
class Span:
    service: str
    name: str  # For a call, this is the method's name alone.
    trace_id: str
    id: str
    parent_id: str
    start: int = field(repr=False)
    end: int = field(repr=False)
    failed: bool = field(repr=False)
    attributes: dict = field(repr=False)


def _values(attributes):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in attributes}


def _spans(request):
    for batch in request.resource_spans:
        service = _values(batch.resource.attributes)["service.name"].removeprefix("taskyard-")
        for span in (span for scope in batch.scope_spans for span in scope.spans):
            ids = span.trace_id.hex(), span.span_id.hex(), span.parent_span_id.hex()
            times = span.start_time_unix_nano, span.end_time_unix_nano
            failed = span.status.code == span.status.STATUS_CODE_ERROR
            yield Span(service, span.name.rpartition("/")[2], *ids, *times, failed, _values(span.attributes))


class Collector(otlp_grpc.TraceServiceServicer):
    """`env` has a service send to it over HTTP, and `grpc_env` over gRPC."""

    def __init__(self):
        self.http, self._over_grpc = Receiver(), []
        self._server = grpc.server(ThreadPoolExecutor(2))
        otlp_grpc.add_TraceServiceServicer_to_server(self, self._server)
        port = self._server.add_insecure_port("127.0.0.1:0")
        self._server.start()
        self.env = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://{self.http.address}",
            "OTEL_BSP_SCHEDULE_DELAY": "50",
        }
        self.grpc_env = self.env | {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{port}",
            "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc",
        }

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.stop(None).wait()
        self.http.__exit__()

    def Export(self, request, context):
        self._over_grpc.append(request.SerializeToString())
        return otlp.ExportTraceServiceResponse()

    @property
    def bodies(self):
        """Every request's bytes."""
        return [each.body for each in self.http.accepted if each.path == "/v1/traces"] + self._over_grpc

    @property
    def spans(self):
        """In the order in which they began."""
        requests = map(otlp.ExportTraceServiceRequest.FromString, self.bodies)
        return sorted((span for request in requests for span in _spans(request)), key=lambda s: s.start)

    def of(self, task):
        """The spans that have come so far in this task's trace."""
        return [span for span in self.spans if span.trace_id == task.traceparent.split("-")[1]]

    def wait_for(self, task, outline):
        """The spans of the task's trace, once they are just these lines of `service name`, indented."""
        wanted = [line for line in outline.splitlines() if line.strip()]
        margin = len(wanted[0]) - len(wanted[0].lstrip())
        eventually(lambda: _outline(self.of(task)), lambda lines: lines == [w[margin:] for w in wanted])
        return self.of(task)


def _outline(spans):
    def below(parents, depth):
        for span in spans:
            if span.parent_id in parents:
                yield f"{'  ' * depth}{span.service} {span.name}"
                yield from below({span.id}, depth + 1)

    return list(below({span.parent_id for span in spans} - {span.id for span in spans}, 0))
