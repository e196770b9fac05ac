"""Deleting one attachment, which an issue or a comment may list."""

from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.calls.handlers import rpc
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.issues.tables import ISSUES
from taskyard.task_store.threads import attachments
from taskyard.task_store.threads.tables import ATTACHMENTS, COMMENTS
from taskyard.v1 import attachment_pb2 as pb


def remove(tx: Tx, attachment: pb.Attachment) -> None:
    """Delete an attachment, and take it from the issue or the comment that lists it."""
    if comment := tx[COMMENTS].get(attachment.comment_id):
        comment.attachments.remove(attachment)
        tx[COMMENTS].updated(comment, "An attachment was deleted.")
    elif not attachment.comment_id and (issue := tx[ISSUES].get(attachment.issue_id)):
        issue.attachments.remove(attachment)
        tx[ISSUES].updated(issue, "An attachment was deleted.")
    attachments.discard(tx, ATTACHMENTS.c.id == attachment.id)


@rpc
def delete_attachment(
    tx: Tx, caller: Caller, request: pb.DeleteAttachmentRequest
) -> pb.DeleteAttachmentResponse:
    """Delete an attachment for good."""
    remove(tx, attachment := attachments.find(tx, caller.workspace_id, request.attachment))
    return pb.DeleteAttachmentResponse(attachment=attachment)
