"""The API reference in Markdown, from the comments of the compiled protos."""

from collections.abc import Iterator

from google.protobuf.descriptor_pb2 import (
    DescriptorProto,
    FieldDescriptorProto,
    FileDescriptorProto,
    FileDescriptorSet,
    MethodOptions,
)

PACKAGE = "taskyard.v1"

_HEAD = f"""\
<!-- Generated from the comments in protos/ by `make proto`. Change those, not this. -->

# API reference

Every call, message and enum of the package `{PACKAGE}`. [The API](api.md) says how to connect.
"""

# Source positions are paths of field numbers and indexes into a file's descriptor.
Path = tuple[int, ...]
_MESSAGES = FileDescriptorProto.MESSAGE_TYPE_FIELD_NUMBER
_ENUMS = FileDescriptorProto.ENUM_TYPE_FIELD_NUMBER
_SERVICES = FileDescriptorProto.SERVICE_FIELD_NUMBER
_MEMBERS = 2  # of a message, an enum and a service alike


def render(compiled: FileDescriptorSet) -> str:
    files = [_File(file) for file in compiled.file if file.package == PACKAGE]
    files.sort(key=lambda file: (bool(file.proto.service), file.proto.name))
    blocks = [
        _HEAD.rstrip(),
        _table(("Service", "Purpose"), [row for file in files for row in file.contents()]),
        *(block for file in files for block in file.blocks()),
    ]
    text = "\n\n".join(blocks) + "\n"
    # A request has no heading of its own, so a link to it leads to its call.
    for method in (method for file in files for service in file.proto.service for method in service.method):
        text = text.replace(f"(#{_short(method.input_type).lower()})", f"(#{method.name.lower()})")
    return text


class _File:
    def __init__(self, proto: FileDescriptorProto) -> None:
        self.proto = proto
        self._places = {tuple(place.path): place for place in proto.source_code_info.location}

    def contents(self) -> Iterator[tuple[str, str]]:
        for index, service in enumerate(self.proto.service):
            yield _link(service.name), self._comment((_SERVICES, index)).partition("\n\n")[0]

    def blocks(self) -> Iterator[str]:
        yield f"## {self.proto.name.rpartition('/')[2]}"
        for place in self._places.values():
            yield from map(_paragraphs, place.leading_detached_comments)
        # Each request and response belongs to one call, and is shown with it.
        messages = {message.name: index for index, message in enumerate(self.proto.message_type)}
        for index in range(len(self.proto.service)):
            yield from self._service(index, messages)
        for name, index in messages.items():
            yield from (f"### {name}", self._comment((_MESSAGES, index)), self._fields("Field", index))
        for index, enum in enumerate(self.proto.enum_type):
            values = [
                (f"`{value.name}`", self._comment((_ENUMS, index, _MEMBERS, place)))
                for place, value in enumerate(enum.value)
            ]
            yield from (f"### {enum.name}", self._comment((_ENUMS, index)))
            yield _table(("Value", "Meaning"), values)

    def _service(self, index: int, messages: dict[str, int]) -> Iterator[str]:
        service = self.proto.service[index]
        yield from (f"### {service.name}", self._comment((_SERVICES, index)))
        for place, method in enumerate(service.method):
            read_only = method.options.idempotency_level == MethodOptions.NO_SIDE_EFFECTS
            yield f"#### {method.name}"
            yield self._comment((_SERVICES, index, _MEMBERS, place)) + " Changes nothing." * read_only
            for title, type_name, streamed in (
                ("Request", method.input_type, method.client_streaming),
                ("Response", method.output_type, method.server_streaming),
            ):
                yield self._fields(title + " stream" * streamed, messages.pop(_short(type_name)))

    def _fields(self, title: str, index: int) -> str:
        message = self.proto.message_type[index]
        rows = [
            (f"`{field.name}`", _type(field, message), self._comment((_MESSAGES, index, _MEMBERS, place)))
            for place, field in enumerate(message.field)
        ]
        return _table((title, "Type", "Meaning"), rows or [("none", "", "")])

    def _comment(self, path: Path) -> str:
        return _paragraphs(self._places[path].leading_comments)


def _type(field: FieldDescriptorProto, message: DescriptorProto) -> str:
    for nested in message.nested_type:
        if nested.options.map_entry and nested.name == _short(field.type_name):
            return "map of " + " to ".join(_type(part, nested) for part in nested.field)
    if field.type_name.startswith(f".{PACKAGE}."):
        name = _link(_short(field.type_name))
    else:
        name = field.type_name[1:] or field.Type.Name(field.type).removeprefix("TYPE_").lower()
    if field.label == field.LABEL_REPEATED:
        return f"list of {name}"
    if field.proto3_optional:
        return f"optional {name}"
    if field.HasField("oneof_index"):
        return f"{name}, in oneof `{message.oneof_decl[field.oneof_index].name}`"
    return name


def _short(type_name: str) -> str:
    return type_name.rpartition(".")[2]


def _link(name: str) -> str:
    return f"[{name}](#{name.lower()})"


def _paragraphs(comment: str) -> str:
    return "\n\n".join(" ".join(paragraph.split()) for paragraph in comment.strip().split("\n\n"))


def _table(head: tuple[str, ...], rows: list[tuple[str, ...]]) -> str:
    lines = [head, ("---",) * len(head), *rows]
    cells = ([" ".join(cell.split()).replace("|", "\\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)
