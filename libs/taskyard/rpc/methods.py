"""The public RPCs, read from the service descriptors, for code that treats them all alike."""

import importlib
import pkgutil
from dataclasses import dataclass
from functools import cache

from google.protobuf.descriptor import ServiceDescriptor
from google.protobuf.descriptor_pb2 import MethodOptions
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

import taskyard.v1


@dataclass(frozen=True)
class Method:
    """One RPC, as its proto file declares it."""

    service: str
    name: str
    request: type[Message]
    response: type[Message]
    client_streaming: bool
    server_streaming: bool
    read_only: bool

    @property
    def path(self) -> str:
        """Its name on the wire, such as `/taskyard.v1.TaskService/GetTask`."""
        return f"/{self.service}/{self.name}"

    @property
    def shape(self) -> str:
        """The name that gRPC gives such calls, from `unary_unary` to `stream_stream`."""
        return "_".join(
            "stream" if end else "unary" for end in (self.client_streaming, self.server_streaming)
        )


def methods_of(service: ServiceDescriptor) -> list[Method]:
    """The RPCs of one service."""
    return [
        Method(
            service=service.full_name,
            name=method.name,
            request=GetMessageClass(method.input_type),
            response=GetMessageClass(method.output_type),
            client_streaming=method.client_streaming,
            server_streaming=method.server_streaming,
            read_only=method.GetOptions().idempotency_level == MethodOptions.NO_SIDE_EFFECTS,
        )
        for method in service.methods
    ]


@cache
def public_methods() -> tuple[Method, ...]:
    """Every RPC of the public API, `taskyard.v1`."""
    modules = (name for _, name, _ in pkgutil.iter_modules(taskyard.v1.__path__) if name.endswith("_pb2"))
    files = (importlib.import_module(f"taskyard.v1.{name}").DESCRIPTOR for name in modules)
    return tuple(
        m for file in files for service in file.services_by_name.values() for m in methods_of(service)
    )
