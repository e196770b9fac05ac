"""The tables of comments, chats and the inbox."""

from collections.abc import Sequence

from sqlalchemy import BigInteger, Column, Integer, LargeBinary, Table, Text

from taskyard.core.times import micros
from taskyard.task_store.db.kinds import Kind, Row, name_column
from taskyard.task_store.db.schema import Key, index, metadata, named_table, record_table
from taskyard.v1 import comment_pb2, common_pb2, event_pb2
from taskyard.v1.attachment_pb2 import Attachment
from taskyard.v1.chat_pb2 import Chat
from taskyard.v1.inbox_pb2 import InboxItem


def _comment_columns(comment: comment_pb2.Comment) -> Row:
    thread_id = comment.issue_id or comment.chat_id
    return {
        "thread_id": thread_id,
        "agent": comment.author.name if comment.author.kind == common_pb2.AUTHOR_KIND_AGENT else "",
        "asked_by": comment.author.task_id if comment.kind == comment_pb2.COMMENT_KIND_QUESTION else None,
        "open_in": thread_id if comment.awaits_answer else None,
    }


_comments = record_table("comments", thread_id=Key, agent=Key, asked_by=Key, open_in=Key)
index(_comments, "thread_id", "created")
index(_comments, "asked_by")
index(_comments, "open_in")
COMMENTS = Kind("comment", _comments, comment_pb2.Comment, _comment_columns, event_pb2.RECORD_KIND_COMMENT)


def _attachment_columns(attachment: Attachment) -> Row:
    thread_id = attachment.issue_id or attachment.chat_id
    return {
        "thread_id": thread_id or None,
        "comment_id": attachment.comment_id or None,
        "unattached_since": None if thread_id else micros(attachment.create_time),
    }


_attachments = record_table("attachments", thread_id=Key, comment_id=Key, unattached_since=BigInteger)
index(_attachments, "thread_id", "created")
index(_attachments, "comment_id")
index(_attachments, "unattached_since")
ATTACHMENTS = Kind("attachment", _attachments, Attachment, _attachment_columns)

attachment_chunks = Table(
    "attachment_chunks",
    metadata,
    Column("attachment_id", Key, primary_key=True),
    Column("start", BigInteger, primary_key=True),  # This is the chunk's offset in its file.
    Column("workspace_id", Key, nullable=False),
    Column("data", LargeBinary, nullable=False),
    info={"rows_per_deletion": 8},
)

CHATS = Kind(
    "chat",
    named_table("chats"),
    Chat,
    name_column,
    event_pb2.RECORD_KIND_CHAT,
    event_fields=lambda chat: {"chat_id": chat.id},
)


def listed(names: Sequence[str]) -> str:
    """Names as one column holds them. A space on each side of each lets a query find it whole."""
    return f" {' '.join(names)} ".lower()


def _item_columns(item: InboxItem) -> Row:
    return {
        "kind": item.kind,
        "subject_id": item.subject_id,
        "issue_id": item.issue_id or None,
        "people": listed(item.people) if item.people else None,
        "read_by": listed(item.read_by),
        "unread_in": None if item.read else item.workspace_id,
    }


_inbox = record_table(
    "inbox", kind=Integer, subject_id=Key, issue_id=Key, unread_in=Key, people=Text, read_by=Text
)
index(_inbox, "workspace_id", "created")
index(_inbox, "unread_in", "created")
index(_inbox, "subject_id")
index(_inbox, "issue_id")
INBOX = Kind("inbox item", _inbox, InboxItem, _item_columns, event_pb2.RECORD_KIND_INBOX_ITEM)
