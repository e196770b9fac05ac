"""Receipts, which give a repeated request its first answer."""

import hashlib

from google.protobuf.message import Message

from taskyard.core.errors import InvalidArgument
from taskyard.internal.v1.records_pb2 import Receipt
from taskyard.task_store.db.transaction import Tx


class Ticket:
    """One request's claim to a receipt.

    An answer can hold a new secret, so it is stored under a pad that only the caller's token and request
    ID yield. Neither of those is stored.
    """

    def __init__(self, secret: str, workspace: str, method: str, request_id: str, request: Message) -> None:
        self._key = "\0".join((secret, workspace, method, request_id)).encode()
        self.id = hashlib.sha256(self._key).hexdigest()[:32]
        content = request.SerializeToString(deterministic=True)
        self._request_hash = hashlib.sha256(self._key + content).hexdigest()[:32]

    def earlier_answer(self, tx: Tx) -> bytes | None:
        if not (receipt := tx.receipts.get(self.id)):
            return None
        if receipt.request_hash != self._request_hash:
            raise InvalidArgument("That request_id was used for another request.", "REQUEST_ID_REUSED")
        return self._padded(receipt, receipt.response)

    def keep(self, tx: Tx, workspace_id: str, answer: bytes) -> None:
        receipt = tx.receipts.add(
            Receipt(id=self.id, workspace_id=workspace_id, request_hash=self._request_hash)
        )
        receipt.response = self._padded(receipt, answer)

    def _padded(self, receipt: Receipt, data: bytes) -> bytes:
        """Its own inverse. The receipt's time makes each pad unique."""
        pad = hashlib.shake_256(self._key + receipt.create_time.SerializeToString()).digest(len(data))
        return (int.from_bytes(data) ^ int.from_bytes(pad)).to_bytes(len(data))
