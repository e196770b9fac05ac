"""Answers a call that has one request and one response: authorising it, and finding whose turn it needs."""

from dataclasses import dataclass
from typing import Any

from taskyard.core import access
from taskyard.core.errors import TaskyardError, Unavailable
from taskyard.rpc.methods import Method
from taskyard.task_store.access.callers import authorise, digest
from taskyard.task_store.api.handling import handle
from taskyard.task_store.api.receipts import RECEIPTS, RepeatableRequest
from taskyard.task_store.calls.caller import ANONYMOUS, Caller
from taskyard.task_store.calls.handlers import ACROSS_WORKSPACES, WORKSPACE_FINDERS
from taskyard.task_store.db.database import Database
from taskyard.task_store.db.news import EVERY_WORKSPACE
from taskyard.task_store.db.transaction import Tx

_REMEMBERED_CALLERS = 10_000


@dataclass(frozen=True)
class Credentials:
    """What a caller presents with a call."""

    secret: str
    workspace: str
    person: str = ""


class UnaryCalls:
    """Serves one method.

    A write needs its workspace's turn, and the token decides which workspace that is. So a token is first
    checked in a read, which also keeps strangers away from the writers. The result is remembered only to
    spare that read next time: the write itself checks the token again.
    """

    def __init__(self, method: Method, database: Database) -> None:
        self._method = method
        self._database = database
        self._turns: dict[tuple[str, str], str] = {}

    async def admit(self, given: Credentials) -> None:
        """Raise the error that a caller gets who may not make this call."""
        await self._database.read(lambda tx: self._caller(tx, given))

    async def answer(self, given: Credentials, request: Any) -> bytes:
        """Run the handler, and return its response's bytes."""
        if self._method.read_only:
            return await self._database.read(lambda tx: self._handle(tx, self._caller(tx, given), request))
        request_id, repeatable = getattr(request, "request_id", ""), None
        if request_id:
            repeatable = RepeatableRequest(
                given.secret, given.workspace, self._method.name + given.person, request_id, request
            )

        def change(tx: Tx) -> bytes | TaskyardError:
            # A refusal is returned and not raised, since raising would undo the writes that share the commit.
            try:
                caller = self._caller(tx, given)
            except TaskyardError as error:
                return error
            if caller is not ANONYMOUS and self._turn_of(caller) != tx.workspace_id:
                return Unavailable("The workspace was replaced just now; try again.")
            if repeatable and (earlier := repeatable.earlier_answer(tx)) is not None:
                return earlier
            response = self._handle(tx, caller, request)
            if repeatable:
                repeatable.keep(tx, caller.workspace_id, response)
            return response

        key = digest(given.secret), given.workspace
        turn = self._turns.get(key) or await self._find_turn(key, given, request)
        receipt = (RECEIPTS, repeatable.receipt_id) if repeatable else None
        outcome = await self._database.write(turn, change, receipt, can_wait=True)
        if isinstance(outcome, TaskyardError):
            self._turns.pop(key, None)
            raise outcome
        return outcome

    def _caller(self, tx: Tx, given: Credentials) -> Caller:
        return authorise(tx, self._method.name, given.secret, given.workspace, given.person)

    def _handle(self, tx: Tx, caller: Caller, request: Any) -> bytes:
        return handle(tx, caller, self._method, request)

    def _turn_of(self, caller: Caller) -> str:
        across = caller.kind == access.OPERATOR and self._method.name in ACROSS_WORKSPACES
        return EVERY_WORKSPACE if across else caller.workspace_id

    async def _find_turn(self, key: tuple[str, str], given: Credentials, request: Any) -> str:
        if find_workspace := WORKSPACE_FINDERS.get(self._method.name):
            return await self._database.read(lambda tx: find_workspace(tx, request))
        turn = self._turn_of(await self._database.read(lambda tx: self._caller(tx, given)))
        if len(self._turns) >= _REMEMBERED_CALLERS:
            self._turns.clear()
        self._turns[key] = turn
        return turn
