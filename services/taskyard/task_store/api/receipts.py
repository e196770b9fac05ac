"""Receipts, which give a repeated request its first answer."""

import hashlib
from datetime import timedelta

from google.protobuf.message import Message
from sqlalchemy import select

from taskyard.core import times
from taskyard.core.errors import InvalidArgument
from taskyard.internal.v1.records_pb2 import Receipt
from taskyard.task_store.db import trash
from taskyard.task_store.db.kinds import Kind
from taskyard.task_store.db.schema import index, record_table
from taskyard.task_store.db.transaction import Tx

_TRIMMED_AT_ONCE = 2000

_receipts = record_table("receipts")
index(_receipts, "created")
RECEIPTS = Kind("receipt", _receipts, Receipt)


class RepeatableRequest:
    """A request that has a request ID, and the receipt that it leaves.

    An answer can hold a secret, such as a new token, and the database must not reveal it. So the answer is
    encrypted with a key made from the caller's token and the request ID. Neither is stored, so only the
    same caller, repeating the same request, can read it.
    """

    def __init__(self, secret: str, workspace: str, method: str, request_id: str, request: Message) -> None:
        self._key = "\0".join((secret, workspace, method, request_id)).encode()
        self.receipt_id = hashlib.sha256(self._key).hexdigest()[:32]
        content = request.SerializeToString(deterministic=True)
        self._request_hash = hashlib.sha256(self._key + content).hexdigest()[:32]

    def earlier_answer(self, tx: Tx) -> bytes | None:
        """The answer that this request got before, if it has been made before."""
        if not (receipt := tx[RECEIPTS].get(self.receipt_id)):
            return None
        if receipt.request_hash != self._request_hash:
            raise InvalidArgument("That request_id was used for another request.", "REQUEST_ID_REUSED")
        return self._cipher(receipt, receipt.response)

    def keep(self, tx: Tx, workspace_id: str, answer: bytes) -> None:
        """Store the answer for a repeat of this request."""
        receipt = Receipt(id=self.receipt_id, workspace_id=workspace_id, request_hash=self._request_hash)
        receipt.response = self._cipher(tx[RECEIPTS].add(receipt), answer)

    def _cipher(self, receipt: Receipt, data: bytes) -> bytes:
        """Encrypt or decrypt, by XOR with a key stream that the receipt's time makes unique."""
        stream = hashlib.shake_256(self._key + receipt.create_time.SerializeToString()).digest(len(data))
        return (int.from_bytes(data) ^ int.from_bytes(stream)).to_bytes(len(data))


def trim(tx: Tx, kept: timedelta) -> bool:
    """Delete some receipts that are older than this, and say whether more are left."""
    tx.lock(trash.CLEAN_UP)
    c = RECEIPTS.c
    old = select(c.id).where(c.created < tx.now - times.from_timedelta(kept)).limit(_TRIMMED_AT_ONCE)
    return tx[RECEIPTS].purge(c.id.in_(old)) == _TRIMMED_AT_ONCE
