"""Builds the MCP server for one caller."""

import functools
import inspect
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from taskyard.cli.mcp import agents, people
from taskyard.cli.mcp.reading import Reading
from taskyard.cli.mcp.tools import NEEDED_RPC, Answer
from taskyard.client import Client
from taskyard.core import access
from taskyard.core.errors import TaskyardError
from taskyard.v1.token_pb2 import GetCallerRequest


def build(client: Client) -> MCPServer[Any]:
    """A server that offers the tools which the client's token may use."""
    caller = client.tokens.GetCaller(GetCallerRequest())
    is_agent = caller.kind == access.ATTEMPT
    own = agents.ForAgents(client, caller.task_id) if is_agent else people.ForPeople(client)
    server: MCPServer[Any] = MCPServer(
        "taskyard",
        instructions=agents.INSTRUCTIONS if is_agent else people.INSTRUCTIONS,
        version=version("taskyard"),
        log_level="WARNING",
    )
    for group in (own, Reading(client)):
        for _, method in inspect.getmembers(group, inspect.ismethod):
            if (rpc := NEEDED_RPC.get(method.__func__)) and access.may_call(caller.kind, rpc):
                hints = ToolAnnotations(read_only_hint=rpc.startswith(("Get", "List", "Watch", "Compare")))
                server.add_tool(_explaining(method), annotations=hints)
    return server


def _explaining(method: Callable[..., Answer]) -> Callable[..., Answer]:
    """The SDK shows the model the message of a ToolError, and hides that of any other error."""

    @functools.wraps(method)
    def call(**arguments: Any) -> Answer:
        try:
            return method(**arguments)
        except TaskyardError as error:
            raise ToolError(f"{error.message} ({error.reason})") from error
        except ValueError as error:  # An argument does not fit its field.
            raise ToolError(f"{error}.") from error

    return call
