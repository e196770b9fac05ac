"""The table of handlers. `@rpc` on `create_agent` makes it serve `CreateAgent`."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from google.protobuf.message import Message

from taskyard.task_store.api.callers import Caller, authorise
from taskyard.task_store.db.database import Database
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.settings import StoreSettings

T = TypeVar("T")


@dataclass(frozen=True)
class Stream:
    """A streaming call. Each of its transactions checks the token anew, so revoking one ends its streams."""

    database: Database
    settings: StoreSettings
    method: str
    secret: str
    workspace: str
    send: Callable[[Message], Awaitable[None]]

    async def read(self, query: Callable[[Tx, Caller], T]) -> T:
        return await self.database.read(lambda tx: query(tx, self._caller(tx)))

    async def write(self, change: Callable[[Tx, Caller], T]) -> T:
        return await self.database.write(lambda tx: change(tx, self._caller(tx)))

    def _caller(self, tx: Tx) -> Caller:
        return authorise(tx, self.method, self.secret, self.workspace)


Unary = TypeVar("Unary", bound=Callable[[Tx, Caller, Any], Message])
Streaming = TypeVar("Streaming", bound=Callable[[Stream, Any], Awaitable[Message | None]])

UNARY: dict[str, Callable[[Tx, Caller, Any], Message]] = {}
STREAMING: dict[str, Callable[[Stream, Any], Awaitable[Message | None]]] = {}


def _method_name(handler: Callable[..., object]) -> str:
    return handler.__name__.title().replace("_", "")


def rpc(handler: Unary) -> Unary:
    """A handler runs inside one transaction. It may run twice, so it must leave its request as it was."""
    UNARY[_method_name(handler)] = handler
    return handler


def streaming_rpc(handler: Streaming) -> Streaming:
    STREAMING[_method_name(handler)] = handler
    return handler
