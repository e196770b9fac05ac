"""Checkpoints to and from the store, a chunk at a time; loans, skills and attachments.

Every call waits out an outage or a rate limit, and an upload also waits for room in the database.
"""

import asyncio
import hashlib
from contextlib import suppress
from pathlib import Path
from typing import IO

import grpc
from tenacity import retry, retry_if_exception, retry_if_exception_type, wait_random_exponential

from taskyard.core.attachments import check_digest
from taskyard.core.errors import DataLoss, TaskyardError
from taskyard.rpc.auth import call_metadata
from taskyard.rpc.errors import from_rpc_error
from taskyard.runtime_agent.files.reuse import bytes_to_send
from taskyard.v1.attachment_pb2 import Attachment, DownloadAttachmentRequest
from taskyard.v1.attachment_pb2_grpc import AttachmentServiceStub
from taskyard.v1.credential_pb2 import BorrowCredentialRequest, BorrowCredentialResponse
from taskyard.v1.credential_pb2_grpc import CredentialServiceStub
from taskyard.v1.skill_pb2 import GetSkillRequest, Skill
from taskyard.v1.skill_pb2_grpc import SkillServiceStub
from taskyard.v1.work_pb2 import (
    Checkpoint,
    DownloadCheckpointRequest,
    GetCheckpointRequest,
    Reuse,
    UploadCheckpointRequest,
)
from taskyard.v1.work_pb2_grpc import WorkServiceStub

_OUTAGES = ("UNAVAILABLE", "DEADLINE_EXCEEDED")
_TOO_MANY_CALLS = "TOO_MANY_CALLS"  # The runtimes that share a token also share its rate limit.
_TRANSFER_SECONDS = 3600
# A large checkpoint may never fit where reports still do, so the result waits for room only this long.
_WAIT_FOR_ROOM_SECONDS = 300


def _give_up(error: grpc.RpcError) -> Exception:
    refusal = from_rpc_error(error, "the scheduler")
    return error if refusal.code in _OUTAGES or refusal.reason == _TOO_MANY_CALLS else refusal


_patiently = retry(
    retry=retry_if_exception_type(grpc.RpcError), wait=wait_random_exponential(multiplier=0.2, max=3)
)

_waiting_for_room = retry(
    retry=retry_if_exception(lambda error: isinstance(error, TaskyardError) and error.reason == "DISK_FULL"),
    wait=wait_random_exponential(multiplier=0.2, max=30),
    stop=lambda state: (state.seconds_since_start or 0) >= _WAIT_FOR_ROOM_SECONDS,
    reraise=True,
)


class Store:
    """The store's checkpoints, through the scheduler. Refusals are raised as `TaskyardError`."""

    def __init__(self, channel: "grpc.aio.Channel", token: str) -> None:
        self._stub = WorkServiceStub(channel)
        self._credentials = CredentialServiceStub(channel)
        self._skills = SkillServiceStub(channel)
        self._attachments = AttachmentServiceStub(channel)
        self._metadata = call_metadata(token)

    @_patiently
    async def borrow(self, request: BorrowCredentialRequest) -> BorrowCredentialResponse:
        """Ask the connector for a sealed git credential."""
        try:
            return await self._credentials.BorrowCredential(request, metadata=self._metadata, timeout=60)
        except grpc.RpcError as error:
            raise _give_up(error) from error

    @_patiently
    async def skill(self, name: str) -> Skill:
        """A skill, with its files."""
        request = GetSkillRequest(skill=name)
        try:
            return (await self._skills.GetSkill(request, metadata=self._metadata, timeout=60)).skill
        except grpc.RpcError as error:
            raise _give_up(error) from error

    @_patiently
    async def attachment(self, attachment: Attachment) -> bytes:
        """An attachment's bytes. Raises DataLoss if they do not match its digest."""
        request, data = DownloadAttachmentRequest(attachment=attachment.id), b""
        while True:
            try:
                page = await self._attachments.DownloadAttachment(
                    request, metadata=self._metadata, timeout=60
                )
            except grpc.RpcError as error:
                raise _give_up(error) from error
            data, request.page_token = data + page.data, page.next_page_token
            if not request.page_token:
                check_digest(attachment, data)
                return data

    @_patiently
    async def get(self, checkpoint_id: str) -> Checkpoint:
        """The description of a stored checkpoint."""
        request = GetCheckpointRequest(checkpoint_id=checkpoint_id)
        try:
            return (await self._stub.GetCheckpoint(request, metadata=self._metadata, timeout=60)).checkpoint
        except grpc.RpcError as error:
            raise _give_up(error) from error

    @_waiting_for_room
    @_patiently
    async def upload(self, checkpoint: Checkpoint, folder: Path, reuse: Reuse | None = None) -> None:
        """Store a checkpoint whose parts are files in `folder`. What `reuse` covers is not sent."""
        recipes = {recipe.name: recipe for recipe in reuse.parts} if reuse else {}
        call = self._stub.UploadCheckpoint(metadata=self._metadata, timeout=_TRANSFER_SECONDS)
        try:
            # A call that ends early fails its writes in any of these ways. Awaiting it gives the cause.
            with suppress(grpc.RpcError, asyncio.InvalidStateError, grpc.aio.InternalError):
                await call.write(UploadCheckpointRequest(checkpoint=checkpoint, reuse=reuse))
                for part in checkpoint.parts:
                    for data in bytes_to_send(folder, part, recipes.get(part.name)):
                        await call.write(UploadCheckpointRequest(data=data))
                await call.done_writing()
            await call
        except grpc.RpcError as error:
            raise _give_up(error) from error
        finally:
            call.cancel()

    @_patiently
    async def download(self, checkpoint: Checkpoint, name: str, file: IO[bytes]) -> None:
        """Fill the file with one part, or raise DataLoss if that is not as the checkpoint describes it."""
        file.seek(0)
        file.truncate()
        digest = hashlib.sha256()
        request = DownloadCheckpointRequest(checkpoint_id=checkpoint.id, part=name)
        call = self._stub.DownloadCheckpoint(request, metadata=self._metadata, timeout=_TRANSFER_SECONDS)
        try:
            async for piece in call:
                digest.update(piece.data)
                file.write(piece.data)
        except grpc.RpcError as error:
            raise _give_up(error) from error
        finally:
            call.cancel()
        if not any((part.name, part.sha256) == (name, digest.hexdigest()) for part in checkpoint.parts):
            raise DataLoss(f"its part {name} is corrupt")
