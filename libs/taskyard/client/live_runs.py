"""Steering, pausing and saving a task that runs. Each is one call, and then a wait for its effect."""

import contextlib
from collections.abc import Callable, Iterator

from taskyard.client.paging import paged
from taskyard.core import tasks
from taskyard.core.errors import DeadlineExceeded, PermissionDenied
from taskyard.v1 import task_pb2 as pb
from taskyard.v1.event_pb2 import EventFilter
from taskyard.v1.issue_pb2 import Issue
from taskyard.v1.task_pb2_grpc import TaskServiceStub

Watch = Callable[[Callable[[], pb.Task], EventFilter, float], Iterator[pb.Task]]

DELIVERY_SECONDS = 10.0


class LiveRuns:
    """What `Client.live` offers. A `wait` is in seconds, and running out of it is no error."""

    def __init__(self, stub: TaskServiceStub, watch: Watch) -> None:
        self._stub = stub
        self._watch = watch

    def steer(self, task: str, text: str, wait: float = DELIVERY_SECONDS) -> pb.TaskMessage:
        """Send a message to a task's agent, and return it once it is delivered, or as it stands."""
        answer = self._stub.SteerTask(pb.SteerTaskRequest(task=task, text=text))
        return self.wait_for_delivery(answer.task, answer.message_id, wait)

    def wait_for_delivery(
        self, task: pb.Task, message_id: str, wait: float = DELIVERY_SECONDS
    ) -> pb.TaskMessage:
        """Return one of a task's messages, once it is delivered or must wait for something slow."""

        def message(state: pb.Task) -> pb.TaskMessage:
            return next(each for each in state.messages if each.id == message_id)

        return message(self._once(task, lambda state: not message(state).expected_soon, wait))

    def pause(self, task: str, wait: float = 120) -> pb.Task:
        """Pause a task, and return it once its files are stored, or as it stands."""
        paused = self._stub.PauseTask(pb.PauseTaskRequest(task=task)).task
        return self._once(paused, lambda state: not tasks.is_being_stored(state), wait)

    def checkpoint(self, task: str, wait: float = 20) -> tuple[pb.Task, str]:
        """Have a running task's files stored now. Return it, and a warning if its `work` may be older."""
        answer = self._stub.CheckpointTask(pb.CheckpointTaskRequest(task=task))

        def is_stored(state: pb.Task) -> bool:
            return tasks.has_stored_files(state, answer.request_time)

        found = self._once(answer.task, is_stored, wait)
        late = "" if is_stored(found) else f"Its runtime did not store its newest files within {wait:g} s."
        unsaved = found.unsaved_message and f"Its newest files are not stored: {found.unsaved_message}"
        return found, answer.warning or late or unsaved

    def with_newest_files(self, task: pb.Task) -> tuple[pb.Task, str]:
        """Like `checkpoint`, for any task and any token. The warning says that an older diff follows."""
        if task.status != tasks.RUNNING:
            return task, ""
        try:
            task, warning = self.checkpoint(task.id)
        except PermissionDenied:
            warning = "This token may not ask a runtime for its newest files."
        return task, warning and f"{warning} This is the last checkpoint."

    def under_way(self, issue: Issue) -> list[pb.Task]:
        """The unfinished tasks whose files an issue's diff may show: the assignee's, then the newest."""
        found = [
            task
            for task in paged(self._stub.ListTasks, pb.ListTasksRequest(issue=issue.id, statuses=tasks.OPEN))
            if task.source != pb.TASK_SOURCE_REVIEW
            and (task.status == tasks.RUNNING or task.HasField("work"))
            # An agent that was only mentioned has a branch of its own, which must not hide the issue's.
            if task.agent == issue.assignee
            or task.source in tasks.WORKFLOW_SOURCES
            or not issue.HasField("work")
        ]
        return sorted(found, key=lambda task: task.agent != issue.assignee)

    def _once(self, task: pb.Task, holds: Callable[[pb.Task], bool], wait: float) -> pb.Task:
        """The task once this is true of it, or as it stands after `wait` seconds."""
        request = pb.GetTaskRequest(task=task.id)
        states = self._watch(lambda: self._stub.GetTask(request).task, EventFilter(record_id=task.id), wait)
        with contextlib.suppress(DeadlineExceeded):
            while not holds(task):
                task = next(states)
        return task
