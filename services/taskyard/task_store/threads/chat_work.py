"""A chat as a thread, and as a source of tasks."""

from sqlalchemy import ColumnElement, exists

from taskyard.core import prompts, tasks
from taskyard.core.text import headline
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue.tables import TASKS, UPLOADS
from taskyard.task_store.threads import chats
from taskyard.task_store.threads.source import ThreadSource
from taskyard.task_store.threads.tables import CHATS
from taskyard.task_store.threads.thread import Thread, ThreadKind
from taskyard.v1 import task_pb2
from taskyard.v1.chat_pb2 import Chat
from taskyard.v1.comment_pb2 import Comment
from taskyard.v1.task_pb2 import Task


class ChatThread(Thread):
    """A chat's messages. Its own agent hears every one that a person writes."""

    record: Chat
    field = "chat_id"

    def __init__(self, chat: Chat) -> None:
        self.record = chat

    def hearers(self, is_for_others: bool) -> list[str]:
        """A direct chat's agent hears every message. A channel has none."""
        return [self.record.agent] if self.record.agent else []

    def new_task(self, agent: str, source: task_pb2.TaskSource.ValueType, comment: Comment) -> Task:
        """A task that answers a message, ahead of ordinary work."""
        return Task(
            workspace_id=self.workspace_id,
            agent=agent,
            chat_id=self.id,
            repositories=self.record.repositories,
            source=task_pb2.TASK_SOURCE_CHAT,
            title=headline(comment.body),
            priority=tasks.CHAT_PRIORITY,
        )


class ChatThreads(ThreadKind):
    """Finds the threads of chats."""

    noun = "chat"

    def find(self, tx: Tx, workspace_id: str, typed: str) -> Thread:
        """The thread of the chat that a user means by a name or an ID."""
        return ChatThread(chats.CATALOG.find(tx, workspace_id, typed))

    def of(self, tx: Tx, record: Task | Comment) -> Thread | None:
        """The thread of the record's chat, if it has one."""
        return ChatThread(chat) if (chat := tx[CHATS].get(record.chat_id)) else None


class ChatSource(ThreadSource):
    """The tasks that answer a chat's messages."""

    def owns(self, task: Task) -> bool:
        """Whether the task belongs to a chat."""
        return bool(task.chat_id)

    def brief(self, tx: Tx, task: Task) -> prompts.Brief:
        """The task and its chat."""
        return prompts.Brief(task, chat=tx[CHATS].get(task.chat_id))

    def needs_checkpoints(self) -> ColumnElement[bool]:
        """A chat never ends, so it keeps the checkpoints of the latest attempt on each line of work."""
        upload, later = UPLOADS.c, UPLOADS.table.alias().c
        outranked = exists().where(later.line_id == upload.line_id, later.attempt_time > upload.attempt_time)
        return exists().where(CHATS.c.id == TASKS.c.chat_id) & ~outranked.correlate(UPLOADS.table)
