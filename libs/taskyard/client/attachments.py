"""Sending and fetching the files of issues and comments."""

from pathlib import Path

from taskyard.client.paging import pages
from taskyard.core import attachments, limits
from taskyard.v1.attachment_pb2 import Attachment, DownloadAttachmentRequest, UploadAttachmentRequest
from taskyard.v1.attachment_pb2_grpc import AttachmentServiceStub


def upload_request(path: Path) -> UploadAttachmentRequest:
    """The request that uploads a file. One that is over the limit is refused without being read whole."""
    with path.open("rb") as file:
        data = file.read(limits.ATTACHMENT_BYTES + 1)
    name = attachments.tidy_name(path.name)
    attachments.check_size(name, len(data))
    return UploadAttachmentRequest(name=name, data=data)


def download(stub: AttachmentServiceStub, attachment_id: str) -> tuple[Attachment, bytes]:
    """An attachment's description and all its bytes, which have been checked against its digest."""
    pieces = list(pages(stub.DownloadAttachment, DownloadAttachmentRequest(attachment=attachment_id)))
    data = b"".join(piece.data for piece in pieces)
    attachments.check_digest(pieces[0].attachment, data)
    return pieces[0].attachment, data
