"""Says what unfinished tasks wait for. That changes without the tasks changing, so none of it is stored."""

import functools

from taskyard.core import standings, times
from taskyard.core import tasks as rules
from taskyard.core.errors import DataLoss
from taskyard.core.messages import WAITING
from taskyard.core.placement import Wait
from taskyard.core.remedies import Remedy
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue.dispatch import parking
from taskyard.task_store.queue.dispatch.fleet import Fleet
from taskyard.task_store.queue.tables import LINES, PRESENCES
from taskyard.task_store.queue.tasks import messages
from taskyard.v1 import task_pb2 as pb
from taskyard.v1.common_pb2 import Standing


class Waits:
    """Explains a workspace's tasks, as of one transaction. It reads the runtimes once, and only if needed."""

    def __init__(self, tx: Tx, workspace_id: str) -> None:
        self._tx = tx
        self._workspace_id = workspace_id

    @functools.cached_property
    def fleet(self) -> Fleet:
        """The workspace's runtimes and their load."""
        return Fleet(self._tx, self._workspace_id)

    def wait(self, task: pb.Task) -> Wait | None:
        """What a task waits for; None if it is being worked on, or has ended."""
        if task.status == rules.QUEUED:
            return self._in_queue(task)
        return self._for_offline_runtime(task) if task.status in rules.OPEN else None

    def standing(self, task: pb.Task) -> Standing:
        """The standing of an unfinished task."""
        return _standing(task, self.wait(task))

    def explain(self, task: pb.Task) -> None:
        """Fill in a task that is part of a response."""
        if task.status not in rules.OPEN:
            return
        task.standing.CopyFrom(_standing(task, wait := self.wait(task)))
        for message in task.messages:
            if message.state == WAITING:
                message.wait_message = wait.message if wait else self._before_delivery(task.attempts[-1])
                message.expected_soon = not wait and messages.can_steer(
                    self._tx, task.attempts[-1].runtime_id
                )
        if wait and task.status == rules.QUEUED:
            task.wait_reason, task.wait_message = wait.reason, wait.message
            if wait.until:
                task.wait_until_time.CopyFrom(times.timestamp(wait.until))

    def _before_delivery(self, attempt: pb.Attempt) -> str:
        """What a message waits for while its task is being worked on."""
        if not messages.can_steer(self._tx, attempt.runtime_id):
            return (
                f"Runtime {attempt.runtime_name} is of an earlier release and cannot be steered, "
                "so the message waits for the agent's next turn."
            )
        if not attempt.HasField("start_time"):
            return f"Runtime {attempt.runtime_name} is starting the tool."
        return f"Runtime {attempt.runtime_name} gives it to the tool as soon as it can."

    def _in_queue(self, task: pb.Task) -> Wait:
        if cause := parking.set_aside_cause(self._tx, task):
            return Wait(pb.WAIT_REASON_SET_ASIDE, f"It was set aside. {cause}", needs_person=True, told=True)
        try:
            wait = self.fleet.for_task(task)
        except DataLoss as error:
            return Wait(pb.WAIT_REASON_SET_ASIDE, error.message, needs_person=True, told=True)
        if isinstance(wait, Wait):
            return wait
        return Wait(pb.WAIT_REASON_NEXT_IN_LINE, "A runtime is about to take it.")

    def _for_offline_runtime(self, task: pb.Task) -> Wait | None:
        attempt = task.attempts[-1]
        present = self._tx[PRESENCES].get(attempt.runtime_id)
        if not present or present.online:
            return None
        message = f"It waits for runtime {attempt.runtime_name}, which is offline. Wake that machine"
        if task.HasField("pause"):
            message = f"It is paused once its files can be stored. {message}"
        line = self._tx[LINES].get(task.line_id)
        # Giving the runtime up is advised only if the store has the files to go on from.
        can_move = bool(line and line.has_checkpoints and not line.unsaved_message)
        return Wait(
            pb.WAIT_REASON_NO_RUNTIME,
            message + (", or give it up and go on from the last checkpoint." if can_move else "."),
            since=times.micros(present.heartbeat_time),
            needs_person=True,
            action=Remedy.FORGET_RUNTIME.action(runtime=attempt.runtime_id) if can_move else None,
        )


def _standing(task: pb.Task, wait: Wait | None) -> Standing:
    if wait:
        return wait.standing(times.micros(task.queue_time))
    attempt = task.attempts[-1]
    if task.status == rules.RUNNING:
        message = f"{rules.runner(task)} is working on runtime {attempt.runtime_name}."
        return standings.of(standings.AGENT, message, attempt.start_time)
    message = f"Runtime {attempt.runtime_name} is starting {rules.runner(task)}."
    return standings.of(standings.TASKYARD, message, attempt.dispatch_time)
