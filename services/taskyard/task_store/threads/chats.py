"""Chats. Their messages are comments."""

from taskyard.core import limits
from taskyard.task_store.access import agents, repositories
from taskyard.task_store.calls import checks
from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.calls.catalog import Catalog
from taskyard.task_store.calls.handlers import rpc
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue.tasks import lifecycle
from taskyard.task_store.queue.tasks.queries import open_tasks
from taskyard.task_store.threads import attachments, inbox
from taskyard.task_store.threads.tables import ATTACHMENTS, CHATS, COMMENTS
from taskyard.v1 import chat_pb2 as pb


def _prepare(tx: Tx, chat: pb.Chat) -> None:
    checks.text("topic", chat.topic, limits.FEEDBACK_BYTES)
    if chat.agent:
        chat.agent = agents.CATALOG.find(tx, chat.workspace_id, chat.agent).name


CATALOG = Catalog(CHATS, ("agent", "topic"), _prepare)


@rpc
def create_chat(tx: Tx, caller: Caller, request: pb.CreateChatRequest) -> pb.CreateChatResponse:
    """Create a direct chat with one agent, or a channel."""
    chat = CATALOG.create(tx, caller.workspace_id, request.chat)
    chat.repositories.extend(repositories.resolve(tx, caller.workspace_id, request.chat.repositories))
    tx[CHATS].save(chat)
    return pb.CreateChatResponse(chat=chat)


@rpc
def get_chat(tx: Tx, caller: Caller, request: pb.GetChatRequest) -> pb.GetChatResponse:
    """Give one chat."""
    return pb.GetChatResponse(chat=CATALOG.find(tx, caller.workspace_id, request.chat))


@rpc
def list_chats(tx: Tx, caller: Caller, request: pb.ListChatsRequest) -> pb.ListChatsResponse:
    """Give a page of chats, oldest first."""
    found, token = CATALOG.page(tx, caller.workspace_id, request)
    return pb.ListChatsResponse(chats=found, next_page_token=token)


@rpc
def update_chat(tx: Tx, caller: Caller, request: pb.UpdateChatRequest) -> pb.UpdateChatResponse:
    """Change a chat's agent or topic."""
    return pb.UpdateChatResponse(
        chat=CATALOG.update(tx, caller.workspace_id, request.chat, request.update_mask)
    )


@rpc
def delete_chat(tx: Tx, caller: Caller, request: pb.DeleteChatRequest) -> pb.DeleteChatResponse:
    """Delete a chat with its messages, and cancel its unfinished tasks."""
    chat = CATALOG.find(tx, caller.workspace_id, request.chat)
    for task in open_tasks(tx, chat_id=chat.id):
        lifecycle.withdraw(tx, task, "The chat was deleted.")
    for question in tx[COMMENTS].by(open_in=chat.id):
        inbox.dealt_with(tx, subject_id=question.id)
    attachments.discard(tx, ATTACHMENTS.c.thread_id == chat.id)
    tx[COMMENTS].purge(COMMENTS.c.thread_id == chat.id)
    tx[CHATS].delete(chat)
    return pb.DeleteChatResponse()
