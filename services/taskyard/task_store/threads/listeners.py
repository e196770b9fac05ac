"""What the facts of the layers below mean for threads and the inbox."""

from taskyard.core import issues, tasks
from taskyard.core.remedies import Remedy
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue.facts import TaskEnded, TaskStarted
from taskyard.task_store.threads import inbox, waking
from taskyard.task_store.threads.thread import thread_of
from taskyard.v1 import comment_pb2, common_pb2
from taskyard.v1.issue_pb2 import Issue


def post_outcome(tx: Tx, fact: TaskEnded) -> None:
    """Write a task's answer into its thread. A chat has no list of tasks, so it is told of other ends too."""
    task = fact.task
    if task.source in tasks.WORKFLOW_SOURCES or not (thread := thread_of(tx, task)):
        return
    if task.status == tasks.COMPLETED and task.output.strip():
        author = common_pb2.Author(kind=common_pb2.AUTHOR_KIND_AGENT, name=task.agent, task_id=task.id)
        waking.post(tx, thread, author, task.output, comment_pb2.COMMENT_KIND_RESULT)
    elif task.status == tasks.FAILED and task.chat_id:
        waking.post_notice(tx, thread, f"{task.agent} could not answer: {task.failure_message}")
    elif task.status == tasks.CANCELLED and task.chat_id:
        waking.post_notice(tx, thread, f"{task.agent}'s reply was stopped. {task.failure_message}")


def tell_of_failure(tx: Tx, fact: TaskEnded) -> None:
    """Put a failed task in the inbox, unless a workflow deals with it, and take it out on a late success."""
    task = fact.task
    if fact.previous_status == tasks.FAILED:
        inbox.dealt_with(tx, subject_id=task.id, kind=inbox.FAILURE)
    if task.status == tasks.FAILED and task.source not in tasks.WORKFLOW_SOURCES:
        about = thread.record if (thread := thread_of(tx, task)) else None
        remedy = issues.way_on(about, task) if isinstance(about, Issue) else Remedy.READ_LOG
        title = f"{task.agent} failed: {task.title}"
        inbox.tell(tx, inbox.FAILURE, task, title=title, message=task.failure_message, remedy=remedy)


def task_started(tx: Tx, fact: TaskStarted) -> None:
    """Take the failures that a task goes on from out of the inbox."""
    if fact.task.source not in tasks.WORKFLOW_SOURCES:
        inbox.work_goes_on(tx, fact.task)


def tell_of_fallback(tx: Tx, fact: TaskStarted) -> None:
    """Note in the thread that a fallback does a task, whose answer will carry the name of its own agent."""
    task, fallback = fact.task, fact.task.attempts[-1].fallback
    is_news = all(each.fallback != fallback or not each.HasField("start_time") for each in task.attempts[:-1])
    if fallback and is_news and (thread := thread_of(tx, task)):
        waking.post_notice(tx, thread, f"{task.agent} is out of quota, so {fallback} works in its place.")
