"""The messages that people send to a task while it runs: keeping them, sending them, and their receipts.

Every attempt is handed all of its task's messages, because a session that is restored from a checkpoint may
be older than the receipts. Its runtime works out which of them the session lacks.
"""

from collections.abc import Iterable

from taskyard.core import capabilities, limits, prompts, times
from taskyard.core import messages as rules
from taskyard.core.errors import ResourceExhausted
from taskyard.core.tasks import COMPLETED, LIVE
from taskyard.core.text import format_size
from taskyard.internal.v1.records_pb2 import WorkLine
from taskyard.task_store.calls import checks
from taskyard.task_store.db.records import new_id
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue import commands
from taskyard.task_store.queue.facts import TaskEnded, TaskWithdrawn
from taskyard.task_store.queue.tables import LINES, PRESENCES, TASKS
from taskyard.task_store.queue.tasks import lifecycle
from taskyard.v1.attachment_pb2 import Attachment
from taskyard.v1.common_pb2 import Author
from taskyard.v1.runtime_stream_pb2 import Assignment, Command, MessageReceipt
from taskyard.v1.task_pb2 import Attempt, Task, TaskMessage


def add(
    tx: Tx,
    task: Task,
    author: Author,
    text: str,
    comment_id: str = "",
    attachments: Iterable[Attachment] = (),
) -> TaskMessage:
    """Keep a message with its task, and send it to the live attempt if that can take it."""
    checks.text("text", text, limits.STEER_BYTES, required=True)
    size = sum(len(each.text.encode()) for each in task.messages) + len(text.encode())
    if len(task.messages) >= limits.STEERS_PER_TASK or size > limits.STEER_BYTES_PER_TASK:
        raise ResourceExhausted(
            f"A task takes up to {limits.STEERS_PER_TASK} messages, of "
            f"{format_size(limits.STEER_BYTES_PER_TASK)} in all, and task {task.id[:8]} has had that.",
            "TOO_MANY_MESSAGES",
        )
    message = task.messages.add(
        id=new_id(),
        create_time=times.timestamp(tx.stamp()),
        author=author,
        text=text,
        state=rules.WAITING,
        comment_id=comment_id,
        attachments=attachments,
    )
    tx[TASKS].updated(task, f"{author.name} sent it a message.")
    if task.status in LIVE:
        commands.give(tx, task, Command(steer=message))
    return message


def can_steer(tx: Tx, runtime_id: str) -> bool:
    """Whether a runtime takes messages for an attempt that it holds."""
    present = tx[PRESENCES].get(runtime_id)
    return present is not None and capabilities.STEER in present.capabilities


def hand_over(tx: Tx, task: Task, assignment: Assignment) -> None:
    """Put a task's messages in its latest attempt's assignment: for an older runtime, in the prompts."""
    if not task.messages:
        return
    attempt = task.attempts[-1]
    if can_steer(tx, attempt.runtime_id):
        assignment.messages.extend(task.messages)
        return
    known = [each for each in task.messages if rules.came_before(each, attempt)]
    assignment.prompt = prompts.with_messages(assignment.prompt, known)
    if assignment.session_id:
        unread = [each for each in known if each.state != rules.READ]
        assignment.resume_prompt = prompts.with_messages(assignment.resume_prompt, unread)


def attempt_started(tx: Tx, task: Task, attempt: Attempt) -> None:
    """Count the messages in an older runtime's prompt as read, since that runtime sends no receipts."""
    for message in rules.unread(task):
        if rules.came_before(message, attempt) and not can_steer(tx, attempt.runtime_id):
            note_receipt(tx, task, attempt, MessageReceipt(message_id=message.id, read=True))


def note_receipt(tx: Tx, task: Task, attempt: Attempt, receipt: MessageReceipt) -> None:
    """Record how far a message has got, unless a later attempt has taken the task over."""
    message = next((each for each in rules.unread(task) if each.id == receipt.message_id), None)
    if not (message and attempt.number == len(task.attempts)):
        return
    if receipt.read or (message.state == rules.WAITING and lifecycle.is_live(attempt)):
        message.state = rules.READ if receipt.read else rules.DELIVERED
        if not message.HasField("deliver_time"):
            message.deliver_time.CopyFrom(times.timestamp(tx.now))
        tx[TASKS].updated(task, "A message was read." if receipt.read else "A message was delivered.")


def task_ended(tx: Tx, fact: TaskEnded | TaskWithdrawn) -> None:
    """Give up on the messages that nothing has taken over, and note what the line's next task must know."""
    task = fact.task
    if not task.messages:
        return
    for message in rules.unread(task):
        message.state = rules.UNDELIVERED
    tx[TASKS].save(task)
    line = lifecycle.line_of(tx, task)
    if task.status == COMPLETED:
        read = (each.comment_id for each in task.messages if each.state == rules.READ)
        line.read_comment_ids.extend(read if task.session_id else ())
    line.steered_task_id = "" if task.status == COMPLETED else task.id
    tx[LINES].save(line)


def inherit(tx: Tx, task: Task, line: WorkLine) -> None:
    """Give a task the messages of the stopped task that it goes on from, ahead of its own."""
    if not (stopped := tx[TASKS].get(line.steered_task_id)):
        return
    for place, message in enumerate(stopped.messages):
        task.messages.insert(place, message)
        if message.state == rules.UNDELIVERED:
            task.messages[place].state = rules.WAITING
            message.state, message.follow_up_task_id = rules.FOLLOW_UP, task.id
    line.ClearField("steered_task_id")
    tx[LINES].save(line)
    tx[TASKS].save(task)
    tx[TASKS].updated(stopped, "The task that goes on from it has taken over its messages.")
