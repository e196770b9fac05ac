"""Tasks that belong to a thread: their prompts hold its comments."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

from sqlalchemy import ColumnElement, or_

from taskyard.core import messages, prompts, times
from taskyard.internal.v1.records_pb2 import WorkLine
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue.sources import Source, began_session, was_interrupted
from taskyard.task_store.threads import attachments, questions
from taskyard.task_store.threads.tables import COMMENTS
from taskyard.task_store.threads.thread import ThreadKind
from taskyard.v1 import task_pb2
from taskyard.v1.attachment_pb2 import Attachment
from taskyard.v1.comment_pb2 import Comment
from taskyard.v1.common_pb2 import Action
from taskyard.v1.task_pb2 import Task

_COMMENTS_PER_QUERY = 100


class ThreadSource(Source, ABC):
    """What the sources of chats' and issues' tasks share."""

    @abstractmethod
    def brief(self, tx: Tx, task: Task) -> prompts.Brief:
        """All that the task's prompts are made from, except the comments."""

    def unheard_agents(self, tx: Tx, task: Task) -> list[str]:
        """The agents whose comments are left out of the task's prompts, unless they are for it."""
        return []

    def _is_heard(self, tx: Tx, task: Task) -> list[ColumnElement[bool]]:
        c, unheard = COMMENTS.c, self.unheard_agents(tx, task)
        return (
            [c.agent.not_in(unheard) | c.id.in_(task.comment_ids[-_COMMENTS_PER_QUERY:])] if unheard else []
        )

    def prompt(self, tx: Tx, task: Task) -> str:
        """The brief, and as much of the thread as fits."""
        return prompts.whole_prompt(self.brief(tx, task), _comments(tx, task, *self._is_heard(tx, task)))

    def resume_prompt(self, tx: Tx, task: Task, line: WorkLine) -> str:
        """The comments that the session has not seen, and those parts of the brief that it lacks."""
        c, began = COMMENTS.c, began_session(task, line)
        seen = times.micros(began.dispatch_time if began else line.seen_time)
        unseen = c.created > seen
        if not began:  # An older session may have been saved before the comments for this task were written.
            unseen = or_(unseen, c.id.in_(task.comment_ids[-_COMMENTS_PER_QUERY:]))
        return prompts.resume_prompt(
            self.brief(tx, task),
            _comments(
                tx,
                task,
                unseen,
                c.agent != task.agent,
                *self._is_heard(tx, task),
                c.id.not_in(list(line.read_comment_ids)),
            ),
            interrupted=was_interrupted(task),
            knows_task=began is not None,
            knows_subject=began is not None
            or (bool(seen) and task.source != task_pb2.TASK_SOURCE_ASSIGNMENT),
        )

    def attachments(self, tx: Tx, task: Task) -> list[Attachment]:
        """The thread's files, but for those of the comments that the task's prompts leave out."""
        unheard = self.unheard_agents(tx, task)
        return [
            each
            for each in attachments.of_thread(tx, task.issue_id or task.chat_id)
            if not (
                each.author.task_id
                and each.author.name in unheard
                and each.comment_id not in task.comment_ids
            )
        ]

    def reached_cap(self, tx: Tx, task: Task) -> str:
        """Every kind of thread is asked, since an issue's agent can start a task in a chat."""
        return next(filter(None, (kind.reached_cap(tx, task) for kind in tx.extensions(ThreadKind))), "")

    def cap_remedy(self, tx: Tx, task: Task) -> Action | None:
        """How to raise the cap that `reached_cap` has named."""
        return next(filter(None, (kind.cap_remedy(tx, task) for kind in tx.extensions(ThreadKind))), None)

    def has_asked(self, tx: Tx, task: Task) -> bool:
        """Whether a question of the task's is open, or was answered too late for its latest attempt."""
        began = times.micros(task.attempts[-1].dispatch_time)
        read = tx[COMMENTS].load(each.comment_id for each in task.messages if each.state == messages.READ)
        answered_in_time = {comment.question_id for comment in read}
        asked = (each for each in questions.asked_by(tx, task.id) if each.id not in answered_in_time)
        return any(each.awaits_answer or times.micros(each.create_time) > began for each in asked)


def _comments(tx: Tx, task: Task, *conditions: ColumnElement[bool]) -> prompts.Thread:
    """As many of the latest comments in the task's thread as a prompt holds."""
    c = COMMENTS.c
    wanted = [c.thread_id == (task.issue_id or task.chat_id), *conditions]
    if task.messages:  # These reach the agent as messages, and must not come twice.
        wanted.append(c.id.not_in([message.comment_id for message in task.messages]))
    count = tx[COMMENTS].count(*wanted)

    def newest_first() -> Iterator[Comment]:
        older: list[ColumnElement[bool]] = []
        for _ in range(0, count, _COMMENTS_PER_QUERY):
            batch = tx[COMMENTS].where(*wanted, *older, order=[c.created.desc()], limit=_COMMENTS_PER_QUERY)
            yield from batch
            older = [c.created < times.micros(last.create_time) for last in batch[-1:]]

    return prompts.fit_thread(newest_first(), count)
