"""Chats. Their messages are comments."""

from taskyard.core import limits
from taskyard.task_store import inbox
from taskyard.task_store.api import checks
from taskyard.task_store.api.callers import Caller
from taskyard.task_store.api.catalog import Catalog
from taskyard.task_store.api.handlers import rpc
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.setup import repositories
from taskyard.task_store.setup.agents import AGENTS
from taskyard.task_store.tasks import lifecycle
from taskyard.v1 import chat_pb2 as pb


def _prepare(tx: Tx, chat: pb.Chat) -> None:
    checks.text("topic", chat.topic, limits.FEEDBACK_BYTES)
    if chat.agent:
        chat.agent = AGENTS.find(tx, chat.workspace_id, chat.agent).name


CHATS = Catalog("chat", lambda tx: tx.chats, ("agent", "topic"), _prepare)


@rpc
def create_chat(tx: Tx, caller: Caller, request: pb.CreateChatRequest) -> pb.CreateChatResponse:
    chat = CHATS.create(tx, caller.workspace_id, request.chat)
    chat.repositories.extend(repositories.resolve(tx, caller.workspace_id, request.chat.repositories))
    tx.chats.save(chat)
    return pb.CreateChatResponse(chat=chat)


@rpc
def get_chat(tx: Tx, caller: Caller, request: pb.GetChatRequest) -> pb.GetChatResponse:
    return pb.GetChatResponse(chat=CHATS.find(tx, caller.workspace_id, request.chat))


@rpc
def list_chats(tx: Tx, caller: Caller, request: pb.ListChatsRequest) -> pb.ListChatsResponse:
    found, token = CHATS.page(tx, caller.workspace_id, request)
    return pb.ListChatsResponse(chats=found, next_page_token=token)


@rpc
def update_chat(tx: Tx, caller: Caller, request: pb.UpdateChatRequest) -> pb.UpdateChatResponse:
    return pb.UpdateChatResponse(
        chat=CHATS.update(tx, caller.workspace_id, request.chat, request.update_mask)
    )


@rpc
def delete_chat(tx: Tx, caller: Caller, request: pb.DeleteChatRequest) -> pb.DeleteChatResponse:
    chat = CHATS.find(tx, caller.workspace_id, request.chat)
    for task in lifecycle.open_tasks(tx, chat_id=chat.id):
        lifecycle.stop(tx, task, "The chat was deleted.")
    for question in tx.comments.by(open_in=chat.id):
        inbox.dealt_with(tx, subject_id=question.id)
    tx.comments.purge(tx.comments.c.thread_id == chat.id)
    tx.chats.delete(chat)
    return pb.DeleteChatResponse()
