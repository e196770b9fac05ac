"""The table of handlers. `@rpc` on `create_agent` makes it serve `CreateAgent`."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from google.protobuf.message import Message

from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.db.database import Database
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.settings import StoreSettings

T = TypeVar("T")


@dataclass(frozen=True)
class Stream:
    """A streaming call. Each of its transactions checks the token anew, so revoking one ends its streams."""

    database: Database
    settings: StoreSettings
    authorise: Callable[[Tx], Caller]
    send: Callable[[Message], Awaitable[None]]

    async def read(self, query: Callable[[Tx, Caller], T]) -> T:
        """Run a query for the caller."""
        return await self.database.read(lambda tx: query(tx, self.authorise(tx)))

    async def write(self, change: Callable[[Tx, Caller], T]) -> T:
        """Make a change in the turn of the caller's workspace."""
        caller = await self.database.read(self.authorise)
        return await self.database.write(caller.workspace_id, lambda tx: change(tx, self.authorise(tx)))

    async def write_without_turn(self, purpose: str, change: Callable[[Tx, Caller], T]) -> T:
        """Make a change that touches no record."""
        return await self.database.write_without_turn(purpose, lambda tx: change(tx, self.authorise(tx)))


Unary = TypeVar("Unary", bound=Callable[[Tx, Caller, Any], Message])
Streaming = TypeVar("Streaming", bound=Callable[[Stream, Any], Awaitable[Message | None]])

UNARY: dict[str, Callable[[Tx, Caller, Any], Message]] = {}
STREAMING: dict[str, Callable[[Stream, Any], Awaitable[Message | None]]] = {}
ACROSS_WORKSPACES: set[str] = set()
WORKSPACE_FINDERS: dict[str, Callable[[Tx, Any], str]] = {}


def _method_name(handler: Callable[..., object]) -> str:
    return handler.__name__.title().replace("_", "")


def rpc(handler: Unary) -> Unary:
    """Serve a call with this handler, in one transaction.

    The handler may run twice, so it must leave its request as it was.
    """
    UNARY[_method_name(handler)] = handler
    return handler


def rpc_across_workspaces(handler: Unary) -> Unary:
    """Like `rpc`, for a call in which an operator may change more than the workspace that the call is for."""
    ACROSS_WORKSPACES.add(_method_name(handler))
    return rpc(handler)


def rpc_without_token(find_workspace: Callable[[Tx, Any], str]) -> Callable[[Unary], Unary]:
    """Like `rpc`, for a call whose request holds its credential. `find_workspace` checks that first."""

    def register(handler: Unary) -> Unary:
        WORKSPACE_FINDERS[_method_name(handler)] = find_workspace
        return rpc(handler)

    return register


def streaming_rpc(handler: Streaming) -> Streaming:
    """Serve a streaming call with this handler, which opens its own transactions."""
    STREAMING[_method_name(handler)] = handler
    return handler
