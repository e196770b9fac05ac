"""What the facts of the layers below mean for threads and the inbox."""

from taskyard.core import tasks, times
from taskyard.task_store.access.tables import WORKSPACES
from taskyard.task_store.db.set_aside import RecordSetAside
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue.facts import QuotaRanOut, TaskEnded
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


def quota_ran_out(tx: Tx, fact: QuotaRanOut) -> None:
    """Say in the inbox which provider is held on which runtime, and until when."""
    until = times.spoken_moment(fact.until)
    inbox.tell(
        tx,
        inbox.QUOTA,
        fact.task,
        subject_id=fact.runtime.id,
        title=f"{fact.provider} on {fact.runtime.name} is out of quota until {until}",
        message=fact.message,
        command=f"runtime get {fact.runtime.id}",
    )


def record_set_aside(tx: Tx, fact: RecordSetAside) -> None:
    """Say in the inbox which record the store passes over, and why."""
    inbox.tell(
        tx,
        inbox.SET_ASIDE,
        tx[WORKSPACES][fact.workspace_id],
        subject_id=fact.record_id,
        title=f"The {fact.noun} {fact.record_id} was set aside",
        message=f"{fact.cause}\nIt is tried again when it is changed, or when a task-store starts.",
        command="inbox read {item}",
    )
