"""When each token was last used. Noting it takes no turn, and at most one write a minute for a token."""

import asyncio
import functools
import time
from collections.abc import Sequence

from sqlalchemy import literal, select

from taskyard.core import times
from taskyard.internal.v1.records_pb2 import Credential
from taskyard.task_store.access.callers import digest
from taskyard.task_store.access.tables import CREDENTIALS, token_uses
from taskyard.task_store.db.database import Database
from taskyard.task_store.db.transaction import Tx
from taskyard.v1.token_pb2 import Token

_PURPOSE = "uses of tokens"
_EXACT_TO_SECONDS = 60


class StreamingUse:
    """An extension that knows of tokens whose use is one long stream and not a series of calls."""

    def last_heard(self, tx: Tx, workspace_id: str) -> dict[str, int]:
        """The latest moment of use, by the hash of a token's secret."""
        raise NotImplementedError


class UseRecorder:
    """Notes the uses that one replica sees. It is for the event loop only."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._noted: set[str] = set()
        self._since = time.monotonic()

    def note(self, secret: str) -> None:
        """Have it stored that this token has just been accepted. The caller does not wait for that."""
        if time.monotonic() - self._since > _EXACT_TO_SECONDS:
            self._noted, self._since = set(), time.monotonic()
        if secret and (secret_hash := digest(secret)) not in self._noted:
            self._noted.add(secret_hash)
            writing = self._database.write_without_turn(_PURPOSE, functools.partial(_store, secret_hash))
            writing.add_done_callback(functools.partial(self._written, secret_hash))

    def _written(self, secret_hash: str, writing: asyncio.Future[None]) -> None:
        if writing.exception():  # The database is away, so the token's next call tries again.
            self._noted.discard(secret_hash)


def _store(secret_hash: str, tx: Tx) -> None:
    tx.lock(_PURPOSE)
    c = CREDENTIALS.c
    use = select(c.id, c.workspace_id, literal(tx.now, token_uses.c.used.type)).where(c.id == secret_hash)
    tx.connection.execute(token_uses.delete().where(token_uses.c.id == secret_hash))
    tx.connection.execute(token_uses.insert().from_select(["id", "workspace_id", "used"], use))


def shown(tx: Tx, workspace_id: str, credentials: Sequence[Credential]) -> list[Token]:
    """Copies of these tokens, each with the time of its last use."""
    uses = select(token_uses.c.id, token_uses.c.used).where(
        token_uses.c.id.in_(each.id for each in credentials)
    )
    sources = [{row.id: row.used for row in tx.connection.execute(uses)}]
    sources += [streams.last_heard(tx, workspace_id) for streams in tx.extensions(StreamingUse)]
    tokens = [Token.FromString(credential.token.SerializeToString()) for credential in credentials]
    for credential, token in zip(credentials, tokens, strict=True):
        if moment := max(source.get(credential.id, 0) for source in sources):
            token.last_use_time.CopyFrom(times.timestamp(moment))
    return tokens
