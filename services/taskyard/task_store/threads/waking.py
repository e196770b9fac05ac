"""Adding a comment to a thread, and waking the agents that it is for."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from taskyard.core import tasks
from taskyard.core.mentions import TooIntricate, mentions
from taskyard.core.people import is_person
from taskyard.core.remedies import Remedy
from taskyard.core.text import headline
from taskyard.task_store.access import agents, people
from taskyard.task_store.calls.caller import SYSTEM
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue.tables import TASKS
from taskyard.task_store.queue.tasks import lifecycle, messages
from taskyard.task_store.queue.tasks.queries import open_tasks
from taskyard.task_store.threads import attachments, chains, confinement, inbox, questions
from taskyard.task_store.threads.facts import QuestionAnswered
from taskyard.task_store.threads.tables import COMMENTS
from taskyard.task_store.threads.thread import Thread
from taskyard.v1 import comment_pb2 as pb
from taskyard.v1 import common_pb2, task_pb2
from taskyard.v1.task_pb2 import Task

_MOST_MENTIONS = 50


@dataclass
class Posted:
    """A new comment, the tasks that will answer it, and a sentence for each mention that woke nobody."""

    comment: pb.Comment
    tasks: list[Task] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def store(
    tx: Tx, thread: Thread, author: common_pb2.Author, body: str, kind: pb.CommentKind.ValueType
) -> pb.Comment:
    """Add a comment to a thread without waking anyone."""
    comment = pb.Comment(workspace_id=thread.workspace_id, author=author, kind=kind, body=body)
    setattr(comment, thread.field, thread.id)
    comment.awaits_answer = kind == pb.COMMENT_KIND_QUESTION
    return tx[COMMENTS].add(comment)


def post_notice(tx: Tx, thread: Thread, body: str) -> None:
    """Add a note from Taskyard itself to a thread."""
    store(tx, thread, SYSTEM, body, pb.COMMENT_KIND_NOTE)


def post(
    tx: Tx,
    thread: Thread,
    author: common_pb2.Author,
    body: str,
    kind: pb.CommentKind.ValueType,
    question: pb.Comment | None = None,
    *,
    now: bool = False,
    uploads: Sequence[str] = (),
) -> Posted:
    """Add a comment to a thread, and wake the agents that it mentions, answers or is addressed to.

    With `now`, an agent that is at work there is steered instead. `uploads` are the IDs of files to attach.
    """
    posted = Posted(comment := store(tx, thread, author, body, kind))
    comment.attachments.extend(attachments.attach(tx, thread, uploads, comment.id))
    tx[COMMENTS].save(comment)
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
        title = f"{author.name} asks: {headline(body)}"
        asker = tx[TASKS][author.task_id]
        inbox.tell(
            tx, inbox.QUESTION, asker, subject_id=comment.id, title=title, message=body, remedy=Remedy.ANSWER
        )

    told = _tell_mentioned_people(tx, thread, comment, named)
    posted.tasks += _steer_running(tx, thread, comment, wanted) if now else []
    steered = {task.agent for task in posted.tasks}
    for name, source in wanted.items():
        if not (agent := agents.CATALOG.named(tx, thread.workspace_id, name)):
            if name not in told:
                posted.warnings.append(f"Nobody ran for @{name}: there is no such agent.")
            continue
        if name in named:
            comment.mentions.append(agent.name)
            tx[COMMENTS].save(comment)
        if agent.name in steered:
            continue
        if thread.closed_because:
            posted.warnings.append(f"Nobody ran for @{agent.name}: {thread.closed_because}.")
        elif not confinement.may_start(tx, author, agent):
            posted.warnings.append(f"Nobody ran for @{agent.name}: {confinement.WHY_NOT}.")
        elif task := wake(tx, thread, comment, agent.name, source):
            posted.tasks.append(task)
        else:
            posted.warnings.append(f"Nobody ran for @{agent.name}: agents have woken each other too often.")
    return posted


def _steer_running(tx: Tx, thread: Thread, comment: pb.Comment, wanted: Collection[str]) -> list[Task]:
    """Send a comment to these agents' running or paused tasks here. A message for no agent goes to steps."""
    unfinished = open_tasks(tx, **{thread.field: thread.id})
    begun = [task for task in unfinished if task.status in tasks.LIVE or task.HasField("pause")]
    if wanted or comment.kind != pb.COMMENT_KIND_MESSAGE or comment.mentioned_people:
        found = [task for task in begun if task.agent.lower() in wanted]
    else:
        found = [task for task in begun if task.source == task_pb2.TASK_SOURCE_STEP]
    # The tasks of a lane share a conversation, so only one gets it: one that runs, or else the earliest.
    by_lane: dict[str, Task] = {}
    for task in sorted(found, key=lambda each: each.status not in tasks.LIVE):
        by_lane.setdefault(tasks.lane(task), task)
    for task in by_lane.values():
        messages.add(tx, task, comment.author, comment.body, comment.id, comment.attachments)
    return list(by_lane.values())


def _tell_mentioned_people(tx: Tx, thread: Thread, comment: pb.Comment, named: list[str]) -> set[str]:
    """Put a comment in the inboxes of the people that it mentions, and return those mentions."""
    found = [each for name in named if (each := people.CATALOG.named(tx, thread.workspace_id, name))]
    comment.mentioned_people[:] = [each.name for each in found if not each.disabled]
    if others := [name for name in comment.mentioned_people if name != comment.author.person]:
        title = f"{comment.author.name} mentions you: {headline(comment.body)}"
        inbox.tell(
            tx,
            inbox.MENTION,
            thread.record,
            subject_id=comment.id,
            title=title,
            message=comment.body,
            remedy=Remedy.READ_MENTION,
            people=others,
        )
    tx[COMMENTS].save(comment)
    return {name.lower() for name in comment.mentioned_people}


def _addressees(
    tx: Tx, thread: Thread, comment: pb.Comment, question: pb.Comment | None, named: list[str]
) -> list[str]:
    """Whom a person's message is for, beside those that it mentions."""
    if not question and is_person(comment.author):
        unanswered = tx[COMMENTS].by("-created", open_in=thread.id)
        question = next((q for q in unanswered if not named or q.author.name.lower() in named), None)
    hearers = thread.hearers(is_for_others=bool(named or question))
    return hearers + _answer(tx, comment, question) if question else hearers


def _answer(tx: Tx, comment: pb.Comment, question: pb.Comment) -> list[str]:
    comment.question_id = question.id
    tx[COMMENTS].save(comment)
    questions.close(tx, [question])
    asker = tx[TASKS][question.author.task_id]
    tx.announce(QuestionAnswered(asker))
    # A workflow goes on with the asker's step, so no task is started beside it.
    return [] if asker.source in tasks.WORKFLOW_SOURCES else [asker.agent]


def wake(
    tx: Tx, thread: Thread, comment: pb.Comment, agent: str, source: task_pb2.TaskSource.ValueType
) -> Task | None:
    """Add a comment to the agent's queued task here, or queue a new one. None if the chain is too long."""
    task = thread.new_task(agent, source, comment)
    if is_person(comment.author):
        chains.person_took_part(tx, thread)
    if queued := tx[TASKS].first("-created", lane=tasks.lane(task), status=tasks.QUEUED):
        queued.comment_ids.append(comment.id)
        lifecycle.ignore_late_result(tx, queued.line_id)  # A lost attempt has not read this comment.
        if queued.chain_id and is_person(comment.author):  # A person has made it their own.
            queued.chain_id, queued.priority = "", max(queued.priority, task.priority)
            queued.ClearField("cause_issue_ids")
            tx.wake_dispatch()
        if queued.source == task_pb2.TASK_SOURCE_MENTION:
            queued.source = task.source
        tx[TASKS].updated(queued, "A comment joined it.")
        return queued
    if (chain_id := chains.extend(tx, comment.author, agent, thread)) is None:
        return None
    if not task.person and (cause := tx[TASKS].get(comment.author.task_id)):
        task.person = cause.person
    task.chain_id, task.comment_ids[:] = chain_id, [comment.id]
    chains.hold_to_cause(tx, task, comment.author)
    inbox.work_goes_on(tx, task)
    return lifecycle.queue(tx, task, new_line=thread.starts_afresh(tx, task))
