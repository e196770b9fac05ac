"""What the facts of the layers below mean for threads and the inbox."""

from taskyard.core import tasks
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue.facts import TaskEnded
from taskyard.task_store.threads import inbox, waking
from taskyard.task_store.threads.thread import thread_of
from taskyard.v1 import comment_pb2, common_pb2


def post_outcome(tx: Tx, fact: TaskEnded) -> None:
    """Write a task's answer into its thread. A chat, having no list of tasks, is told of a failure too."""
    task = fact.task
    if task.source in tasks.WORKFLOW_SOURCES or not (thread := thread_of(tx, task)):
        return
    if task.status == tasks.COMPLETED and task.output.strip():
        author = common_pb2.Author(kind=common_pb2.AUTHOR_KIND_AGENT, name=task.agent, task_id=task.id)
        waking.post(tx, thread, author, task.output, comment_pb2.COMMENT_KIND_RESULT)
    elif task.status == tasks.FAILED and task.chat_id:
        waking.post_notice(tx, thread, f"{task.agent} could not answer: {task.failure_message}")


def tell_of_failure(tx: Tx, fact: TaskEnded) -> None:
    """Put a failed task in the inbox, unless a workflow deals with it, and take it out on a late success."""
    task = fact.task
    if fact.previous_status == tasks.FAILED:
        inbox.dealt_with(tx, subject_id=task.id, kind=inbox.FAILURE)
    if task.status == tasks.FAILED and task.source not in tasks.WORKFLOW_SOURCES:
        short = task.id[:8]
        command = f"issue rerun {task.issue_number} --task {short}" if task.issue_id else f"task logs {short}"
        title = f"{task.agent} failed: {task.title}"
        inbox.tell(tx, inbox.FAILURE, task, title=title, message=task.failure_message, command=command)
