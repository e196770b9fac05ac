"""The spans of a task: its whole life, each wait in the queue, and each attempt.

Each is made when it is over, from the times in the task's record and under an ID that follows from the
task's. So no span is held in memory, any replica can send it, and a restart loses none that is still open.
Spans hold names, IDs and the words of enums, and never text that a person or an agent wrote.
"""

import contextlib

from taskyard.core import tasks as rules
from taskyard.core import times
from taskyard.core.enums import word
from taskyard.rpc import tracing
from taskyard.task_store.db.transaction import Tx
from taskyard.v1 import task_pb2 as pb

_TASK = "task"


def begin(task: pb.Task) -> None:
    """Put a new task into the trace of what made it, or into one of its own, unless the sampler declines."""
    if not tracing.tracer:
        return
    parent = tracing.current()
    sampled = tracing.tracer.sample(_TASK, parent)
    if sampled and parent:
        task.traceparent = parent[:-2] + sampled[-2:]  # Our sampler may keep what the caller's left out.
    else:
        # A task that begins a trace has no parent, and names its own span instead.
        task.traceparent = sampled and tracing.derived(sampled, task.id)


def caused_by(task: pb.Task) -> contextlib.AbstractContextManager[None]:
    """Have the tasks that the block makes join this task's trace, as a workflow's next steps do."""
    return tracing.under(_span_of(task)) if task.traceparent else contextlib.nullcontext()


def span_of_attempt(task: pb.Task) -> str:
    """The span of the task's latest attempt, under which its runtime puts its own; empty if not traced."""
    return task.traceparent and tracing.derived(task.traceparent, f"{task.id}/{len(task.attempts)}")


def note_move(tx: Tx, task: pb.Task, previous: pb.TaskStatus.ValueType) -> None:
    """Send the spans that a change of status has ended."""
    if not task.traceparent:
        return
    if previous == rules.QUEUED:
        # A wait that ends in a dispatch has added an attempt by now.
        waits = len(task.attempts) + (task.status != rules.DISPATCHED)
        own = tracing.derived(task.traceparent, f"{task.id}/wait/{waits}")
        _send(tx, task, "wait", own, _span_of(task), times.micros(task.queue_time), {})
    if previous in rules.OPEN and task.status not in rules.OPEN:
        attributes: tracing.Attributes = {
            "taskyard.task.source": word(pb.TaskSource.DESCRIPTOR, task.source),
            "taskyard.task.status": word(pb.TaskStatus.DESCRIPTOR, task.status),
            "taskyard.task.attempts": len(task.attempts),
            "taskyard.issue.number": task.issue_number,
            "taskyard.chat.id": task.chat_id,
            "taskyard.node": task.node,
        }
        parent = "" if task.traceparent == _span_of(task) else task.traceparent
        _send(tx, task, _TASK, _span_of(task), parent, times.micros(task.create_time), attributes, task)


def note_end_of_attempt(tx: Tx, task: pb.Task, *, is_late: bool) -> None:
    """Send the latest attempt's span. A late result gets one of its own, since that one has been sent."""
    if not task.traceparent:
        return
    attempt, own = task.attempts[-1], span_of_attempt(task)
    attributes: tracing.Attributes = {
        "taskyard.attempt.number": attempt.number,
        "taskyard.attempt.status": word(pb.AttemptStatus.DESCRIPTOR, attempt.status),
        "taskyard.attempt.resumed": attempt.resumed,
        "taskyard.attempt.fallback": attempt.fallback,
        "taskyard.runtime.id": attempt.runtime_id,
        "taskyard.runtime.name": attempt.runtime_name,
        "taskyard.provider": attempt.provider,
    }
    if is_late:
        _send(tx, task, "late result", tracing.derived(own, f"{own}/late"), own, tx.now, attributes)
    else:
        began = times.micros(attempt.dispatch_time)
        _send(tx, task, "attempt", own, _span_of(task), began, attributes, attempt)


def _span_of(task: pb.Task) -> str:
    return tracing.derived(task.traceparent, task.id)


def _send(
    tx: Tx,
    task: pb.Task,
    name: str,
    own: str,
    parent: str,
    began: int,
    attributes: tracing.Attributes,
    outcome: pb.Task | pb.Attempt | None = None,
) -> None:
    """Send a span that ends now, if and when the transaction commits."""
    if not (tracer := tracing.tracer):
        return
    given = {"taskyard.task.id": task.id, "taskyard.workspace.id": task.workspace_id, **attributes}
    given["taskyard.agent"], error = task.agent, ""
    if outcome and outcome.failure_reason:
        error = word(pb.FailureReason.DESCRIPTOR, outcome.failure_reason)
    if outcome and outcome.failure_cause:
        given["taskyard.failure.cause"] = word(pb.FailureCause.DESCRIPTOR, outcome.failure_cause)
    known, micros = {key: value for key, value in given.items() if value}, (began, tx.stamp())
    tx.note_after_commit(lambda: tracer.record(name, own, parent, micros, known, error))
