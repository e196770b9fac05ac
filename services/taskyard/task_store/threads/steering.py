"""Steering a task. In a thread the message is a comment too, and one that comes too late is followed up."""

from taskyard.core import messages as rules
from taskyard.core import tasks
from taskyard.task_store.access import agents
from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.calls.handlers import rpc
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue.facts import TaskEnded
from taskyard.task_store.queue.tables import TASKS
from taskyard.task_store.queue.tasks import messages
from taskyard.task_store.queue.tasks.queries import find_task
from taskyard.task_store.threads import waking
from taskyard.task_store.threads.tables import COMMENTS
from taskyard.task_store.threads.thread import thread_of
from taskyard.v1 import task_pb2 as pb
from taskyard.v1.comment_pb2 import COMMENT_KIND_MESSAGE


@rpc
def steer_task(tx: Tx, caller: Caller, request: pb.SteerTaskRequest) -> pb.SteerTaskResponse:
    """Send a message to a task's agent, without waiting for its run to end."""
    task = find_task(tx, caller.workspace_id, request.task)
    if not (is_late := rules.has_just_ended(task, tx.now)):
        tasks.require_unfinished(task, "steered")
    message = messages.add(tx, task, caller.author, request.text, _comment(tx, task, caller, request.text))
    if is_late:
        _follow_up(tx, task, message)
    return pb.SteerTaskResponse(task=task, message_id=message.id)


def _comment(tx: Tx, task: pb.Task, caller: Caller, text: str) -> str:
    """Write the message in the task's thread, if it has one, and return the comment's ID."""
    thread = thread_of(tx, task)
    return waking.store(tx, thread, caller.author, text, COMMENT_KIND_MESSAGE).id if thread else ""


def task_ended(tx: Tx, fact: TaskEnded) -> None:
    """Follow up the messages that a run completed without having read."""
    if fact.task.status == tasks.COMPLETED and rules.takes_follow_ups(fact.task):
        for message in rules.unread(fact.task):
            _follow_up(tx, fact.task, message)


def _follow_up(tx: Tx, task: pb.Task, message: pb.TaskMessage) -> None:
    thread, comment = thread_of(tx, task), tx[COMMENTS].get(message.comment_id)
    message.state = rules.UNDELIVERED
    can_run = agents.CATALOG.named(tx, task.workspace_id, task.agent)
    if can_run and thread and comment and not thread.closed_because:
        is_addressee = task.agent in thread.hearers(is_for_others=False)
        source = pb.TASK_SOURCE_FOLLOW_UP if is_addressee else pb.TASK_SOURCE_MENTION
        if sequel := waking.wake(tx, thread, comment, task.agent, source):
            message.state, message.follow_up_task_id = rules.FOLLOW_UP, sequel.id
    tx[TASKS].save(task)
