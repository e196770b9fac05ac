"""Adding a comment to a thread, and waking the agents that it is for."""

from dataclasses import dataclass, field

from taskyard.core import issues, tasks
from taskyard.core.mentions import TooIntricate, mentions
from taskyard.core.text import headline
from taskyard.task_store import inbox
from taskyard.task_store.api import lookup
from taskyard.task_store.api.callers import SYSTEM
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.tasks import lifecycle
from taskyard.task_store.threads import chains
from taskyard.task_store.workflows import reviews
from taskyard.v1 import comment_pb2 as pb
from taskyard.v1 import common_pb2, task_pb2
from taskyard.v1.chat_pb2 import Chat
from taskyard.v1.issue_pb2 import Issue
from taskyard.v1.task_pb2 import Task

Thread = Issue | Chat

_MOST_MENTIONS = 50


@dataclass
class Posted:
    comment: pb.Comment
    tasks: list[Task] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def thread_of(tx: Tx, record: Task | pb.Comment) -> Thread | None:
    return tx.issues.get(record.issue_id) or tx.chats.get(record.chat_id)


def store(
    tx: Tx, thread: Thread, author: common_pb2.Author, body: str, kind: pb.CommentKind.ValueType
) -> pb.Comment:
    comment = pb.Comment(workspace_id=thread.workspace_id, author=author, kind=kind, body=body)
    setattr(comment, "issue_id" if isinstance(thread, Issue) else "chat_id", thread.id)
    comment.awaits_answer = kind == pb.COMMENT_KIND_QUESTION
    return tx.comments.add(comment)


def post_notice(tx: Tx, thread: Thread, body: str) -> None:
    store(tx, thread, SYSTEM, body, pb.COMMENT_KIND_NOTE)


def post_outcome(tx: Tx, task: Task) -> None:
    """Write a task's answer into its thread. A chat, having no list of tasks, is told of a failure too."""
    if not (thread := thread_of(tx, task)):
        return
    if task.status == tasks.COMPLETED and task.output.strip():
        author = common_pb2.Author(kind=common_pb2.AUTHOR_KIND_AGENT, name=task.agent, task_id=task.id)
        post(tx, thread, author, task.output, pb.COMMENT_KIND_RESULT)
    elif task.status == tasks.FAILED and task.chat_id:
        post_notice(tx, thread, f"{task.agent} could not answer: {task.failure_message}")


def post(
    tx: Tx,
    thread: Thread,
    author: common_pb2.Author,
    body: str,
    kind: pb.CommentKind.ValueType,
    question: pb.Comment | None = None,
) -> Posted:
    posted = Posted(comment := store(tx, thread, author, body, kind))
    try:
        named = mentions(body)[:_MOST_MENTIONS]
    except TooIntricate:
        named = []
        posted.warnings.append(
            "Nobody ran for its mentions: it is too long for that; write them in a short one."
        )
    wanted = dict.fromkeys(named, task_pb2.TASK_SOURCE_MENTION)
    if author.task_id:
        wanted.pop(author.name.lower(), None)
    elif question or kind == pb.COMMENT_KIND_MESSAGE:
        for name in _addressees(tx, thread, comment, question, named):
            wanted[name.lower()] = task_pb2.TASK_SOURCE_FOLLOW_UP
    if kind == pb.COMMENT_KIND_QUESTION:
        title, command = f"{author.name} asks: {headline(body)}", 'inbox answer {item} "ANSWER"'
        asker = tx.tasks[author.task_id]
        inbox.tell(
            tx, inbox.QUESTION, asker, subject_id=comment.id, title=title, message=body, command=command
        )

    for name, source in wanted.items():
        if not (agent := lookup.by_name(tx.agents, thread.workspace_id, name)):
            posted.warnings.append(f"Nobody ran for @{name}: there is no such agent.")
            continue
        if name in named:
            comment.mentions.append(agent.name)
            tx.comments.save(comment)
        if isinstance(thread, Issue) and thread.status == issues.ARCHIVED:
            posted.warnings.append(f"Nobody ran for @{agent.name}: the issue is archived.")
        elif task := wake(tx, thread, comment, agent.name, source):
            posted.tasks.append(task)
        else:
            posted.warnings.append(f"Nobody ran for @{agent.name}: agents have woken each other too often.")
    return posted


def _addressees(
    tx: Tx, thread: Thread, comment: pb.Comment, question: pb.Comment | None, named: list[str]
) -> list[str]:
    """Whom a person's message is for, beside those that it mentions."""
    always = [thread.agent] if isinstance(thread, Chat) and thread.agent else []
    if not question:
        unanswered = tx.comments.by("-created", open_in=thread.id)
        question = next((q for q in unanswered if not named or q.author.name.lower() in named), None)
    if question:
        return always + _answer(tx, comment, question)
    return [thread.assignee] if isinstance(thread, Issue) and thread.assignee and not named else always


def _answer(tx: Tx, comment: pb.Comment, question: pb.Comment) -> list[str]:
    comment.question_id, question.awaits_answer = question.id, False
    tx.comments.save(comment)
    tx.comments.updated(question)
    inbox.dealt_with(tx, subject_id=question.id)
    asker = tx.tasks[question.author.task_id]
    if asker.source in tasks.WORKFLOW_SOURCES:  # its step goes on, not a task beside the workflow
        reviews.question_answered(tx, asker)
        return []
    return [asker.agent]


def wake(
    tx: Tx, thread: Thread, comment: pb.Comment, agent: str, source: task_pb2.TaskSource.ValueType
) -> Task | None:
    """The comment joins the agent's queued task here, or gets a new one. None if the chain is too long."""
    if isinstance(thread, Issue):
        task = lifecycle.for_issue(thread, agent, source)
    else:
        task = Task(
            workspace_id=thread.workspace_id, agent=agent, chat_id=thread.id, repositories=thread.repositories
        )
        task.source, task.title, task.priority = (
            task_pb2.TASK_SOURCE_CHAT,
            headline(comment.body),
            tasks.CHAT_PRIORITY,
        )
    if queued := tx.tasks.first("-created", lane=tasks.lane(task), status=tasks.QUEUED):
        queued.comment_ids.append(comment.id)
        lifecycle.ignore_late_result(tx, queued.line_id)  # a lost attempt has not read this comment
        if not comment.author.task_id:
            queued.ClearField("chain_id")
        if queued.source == task_pb2.TASK_SOURCE_MENTION:
            queued.source = task.source
        tx.tasks.updated(queued, "A comment joined it.")
        return queued
    if (chain_id := chains.extend(tx, comment.author, agent, thread)) is None:
        return None
    task.chain_id, task.comment_ids[:] = chain_id, [comment.id]
    return lifecycle.queue(tx, task)
