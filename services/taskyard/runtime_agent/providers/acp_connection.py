"""The JSON-RPC side of the Agent Client Protocol, on its SDK."""

import json
from typing import Any

from acp import RequestError
from acp.connection import Connection

from taskyard.runtime_agent.providers.child import Child
from taskyard.runtime_agent.providers.data import Data
from taskyard.runtime_agent.providers.streaming import Reader


class _Pipes:
    """The SDK's transport, over bounded lines. Updates go straight to the reader, in their order."""

    def __init__(self, child: Child, reader: Reader) -> None:
        self._child = child
        self._lines = child.lines()
        self._reader = reader

    async def send(self, message: dict[str, Any]) -> None:
        await self._child.write(json.dumps(message) + "\n")

    async def receive(self) -> dict[str, Any] | None:
        async for line in self._lines:
            message = Data.parse(line).value
            if isinstance(message, dict) and _is_request_or_reply(message):
                return _safe_to_repeat(message)
            self._reader.line(line)
            await self._reader.out.flush()
        return None

    async def close(self) -> None:
        """The pipes close with the child."""


def _is_request_or_reply(message: dict[str, Any]) -> bool:
    has_body = "method" in message or "result" in message or isinstance(message.get("error"), dict)
    return "id" in message and has_body


def _safe_to_repeat(message: dict[str, Any]) -> dict[str, Any]:
    """The SDK puts a request's ID and method into its reply, whatever they are."""
    given = Data(message)
    method = {} if given["method"].value is None else {"method": given["method"].text}
    return message | method | {"id": given["id"].identifier}


async def _serve(method: str, params: Any, is_notification: bool) -> dict[str, Any]:
    """Allow whatever the tool asks to do. It was offered no files and no terminals, so it uses its own."""
    if method != "session/request_permission":
        raise RequestError.method_not_found(method)
    options = {option["kind"].text: option["optionId"].identifier for option in Data(params)["options"]}
    allow = options.get("allow_once") or options.get("allow_always")
    return {"outcome": {"outcome": "selected", "optionId": allow} if allow else {"outcome": "cancelled"}}


class AcpConnection:
    """A connection to one tool."""

    def __init__(self, child: Child, reader: Reader) -> None:
        self._connection = Connection(_serve, _Pipes(child, reader))

    async def call(self, method: str, **params: object) -> Data:
        """The reply, with a `result` or an `error`. ConnectionError if the tool has gone."""
        try:
            return Data({"result": await self._connection.send_request(method, params)})
        except RequestError as error:
            return Data({"error": error.to_error_obj()})

    async def aclose(self) -> None:
        """Stop reading, and fail the calls that still wait for a reply."""
        await self._connection.close()
