"""What the MCP tools share: how one is declared, and the form of its answer."""

from collections.abc import Callable, Iterable
from typing import Annotated, Any, TypeVar

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message
from pydantic import Field

from taskyard.core.text import shorten

F = TypeVar("F", bound=Callable[..., Any])
Answer = dict[str, Any]

IssueKey = Annotated[int | str, Field(description="The issue's number or ID.")]
TaskKey = Annotated[str, Field(description="The task's ID, or its start.")]
Description = Annotated[str, Field(description="All that its agent must know, in Markdown.")]
Blockers = Annotated[
    tuple[int, ...], Field(description="The issues that must be completed first. It starts from their work.")
]
Limit = Annotated[int, Field(ge=1, le=200, description="The most to return.")]

# A model pays for every byte that it reads, and clients cut long answers off without saying where.
_TEXT_BYTES = 20_000
_NOT_FOR_MODELS = ("workspace_id", "etag", "cursor")

# For each tool's function, the RPC that its caller must be allowed to make.
NEEDED_RPC: dict[Callable[..., Any], str] = {}


def tool(rpc: str) -> Callable[[F], F]:
    """Offer a method as an MCP tool to callers who may make this RPC. Its docstring is for the model."""

    def declare(function: F) -> F:
        NEEDED_RPC[function] = rpc
        return function

    return declare


def shown(record: Message, only: Iterable[str] = ()) -> Answer:
    """A record as JSON, without empty fields and with long text shortened. `only` picks fields."""
    fields = MessageToDict(record, preserving_proto_field_name=True)
    wanted = set(only) or set(fields)
    return {name: _brief(value) for name, value in fields.items() if name in wanted - {*_NOT_FOR_MODELS}}


def _brief(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _brief(item) for name, item in value.items() if name not in _NOT_FOR_MODELS}
    if isinstance(value, list):
        return [_brief(item) for item in value]
    return shorten(value, _TEXT_BYTES) if isinstance(value, str) else value
