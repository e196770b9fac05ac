"""The calls on comments."""

from taskyard.core import access, limits, messages
from taskyard.core.errors import FailedPrecondition, InvalidArgument, NotFound, PermissionDenied
from taskyard.core.people import is_person
from taskyard.core.text import headline
from taskyard.task_store.calls import checks, etags, lookup
from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.calls.handlers import rpc
from taskyard.task_store.db.paging import page
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue.tables import TASKS
from taskyard.task_store.queue.tasks.queries import open_tasks
from taskyard.task_store.threads import attachments, inbox, waking
from taskyard.task_store.threads.facts import QuestionDeleted
from taskyard.task_store.threads.tables import ATTACHMENTS, COMMENTS
from taskyard.task_store.threads.thread import Thread, ThreadKind, thread_of
from taskyard.v1 import comment_pb2 as pb
from taskyard.v1 import common_pb2

# A comment always has text, which titles, notifications and prompts quote.
_ONLY_FILES = "(See what is attached.)"

etags.cover(pb.Comment, ["body"])


def _find(tx: Tx, caller: Caller, typed: str) -> pb.Comment:
    if found := lookup.by_prefix(tx[COMMENTS], caller.workspace_id, typed):
        return found
    raise NotFound(f"There is no comment {headline(typed)!r}.", "COMMENT_NOT_FOUND")


def _thread(
    tx: Tx,
    caller: Caller,
    request: pb.CreateCommentRequest | pb.ListCommentsRequest,
    default: Thread | None,
) -> Thread:
    for kind in tx.extensions(ThreadKind):
        if typed := getattr(request, kind.noun):
            return kind.find(tx, caller.workspace_id, typed)
    if not default:
        own = "This task belongs to no issue or chat, so it has no thread; name one."
        raise InvalidArgument(own if caller.task_id else "Name an issue or a chat.")
    return default


@rpc
def create_comment(tx: Tx, caller: Caller, request: pb.CreateCommentRequest) -> pb.CreateCommentResponse:
    """Add a comment, a question or an answer to a thread, and wake the agents that it is for."""
    body = _ONLY_FILES if request.attachment_ids and not request.body.strip() else request.body
    checks.text("body", body, limits.COMMENT_BYTES, required=True)
    question = _find(tx, caller, request.question_id) if request.question_id else None
    origin = question or tx[TASKS].get(caller.task_id)
    home = thread_of(tx, origin) if origin else None
    thread = _thread(tx, caller, request, home)
    is_home = home is not None and home.id == thread.id
    kind = request.kind or pb.COMMENT_KIND_MESSAGE
    if kind == pb.COMMENT_KIND_QUESTION and not (caller.task_id and is_home):
        raise InvalidArgument("kind: only a running agent asks questions, in its own task's thread.")
    if kind not in (pb.COMMENT_KIND_MESSAGE, pb.COMMENT_KIND_NOTE, pb.COMMENT_KIND_QUESTION):
        raise InvalidArgument("kind: choose message, note or question.")
    if question and not is_person(caller.author):
        raise PermissionDenied("Only a person answers an agent's question.", "NOT_ALLOWED")
    if question and not (question.awaits_answer and is_home):
        raise FailedPrecondition(
            "That is no open question in this thread; write a comment.", "NOT_AN_OPEN_QUESTION"
        )
    if request.now and not access.may_call(caller.kind, "SteerTask"):
        who = "An agent" if caller.task_id else "An integration"
        raise PermissionDenied(f"{who} cannot steer a run; comment without `now`.", "NOT_ALLOWED")
    posted = waking.post(
        tx, thread, caller.author, body, kind, question, now=request.now, uploads=request.attachment_ids
    )
    return pb.CreateCommentResponse(comment=posted.comment, tasks=posted.tasks, warnings=posted.warnings)


@rpc
def get_comment(tx: Tx, caller: Caller, request: pb.GetCommentRequest) -> pb.GetCommentResponse:
    """Give one comment."""
    return pb.GetCommentResponse(comment=_find(tx, caller, request.comment_id))


@rpc
def list_comments(tx: Tx, caller: Caller, request: pb.ListCommentsRequest) -> pb.ListCommentsResponse:
    """Give a page of one thread."""
    in_thread = COMMENTS.c.thread_id == _thread(tx, caller, request, None).id
    found, token = page(tx[COMMENTS], request, [in_thread], newest_first=request.newest_first)
    return pb.ListCommentsResponse(comments=found, next_page_token=token)


@rpc
def update_comment(tx: Tx, caller: Caller, request: pb.UpdateCommentRequest) -> pb.UpdateCommentResponse:
    """Change the text of a person's comment. This wakes nobody."""
    comment = _find(tx, caller, request.comment.id)
    if comment.author.kind != common_pb2.AUTHOR_KIND_PERSON:
        raise FailedPrecondition("Only a person's comment can be edited.")
    if comment.author.person not in ("", caller.person):
        raise PermissionDenied(f"Only {comment.author.person} can edit their comment.", "NOT_ALLOWED")
    checks.copy_fields(
        request.comment, comment, checks.masked_paths(request.comment, request.update_mask, ["body"])
    )
    checks.text("body", comment.body, limits.COMMENT_BYTES, required=True)
    tx[COMMENTS].updated(comment)
    return pb.UpdateCommentResponse(comment=comment)


@rpc
def delete_comment(tx: Tx, caller: Caller, request: pb.DeleteCommentRequest) -> pb.DeleteCommentResponse:
    """Delete a comment, unless an unfinished task has yet to answer it."""
    comment = _find(tx, caller, request.comment_id)
    scope = {"issue_id": comment.issue_id} if comment.issue_id else {"chat_id": comment.chat_id}
    for task in open_tasks(tx, **scope):
        if comment.id in (*task.comment_ids, *(each.comment_id for each in messages.unread(task))):
            raise FailedPrecondition(f"The task {task.id[:8]} has yet to answer it; cancel that first.")
    inbox.dealt_with(tx, subject_id=comment.id)
    attachments.discard(tx, ATTACHMENTS.c.comment_id == comment.id)
    tx[COMMENTS].delete(comment)
    if comment.awaits_answer:
        tx.announce(QuestionDeleted(tx[TASKS][comment.author.task_id]))
    return pb.DeleteCommentResponse()
