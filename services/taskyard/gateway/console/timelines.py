"""Where some tasks' work has been, in order: each attempt's machine, and each move to another."""

from collections.abc import Iterable
from dataclasses import dataclass

from google.protobuf.timestamp_pb2 import Timestamp

from taskyard.core import times
from taskyard.v1.task_pb2 import TASK_SOURCE_HAND_BACK, TASK_SOURCE_REWIND, Attempt, Task


@dataclass(frozen=True)
class Entry:
    """An attempt at a task. Without `attempt`, the task is a rewind or a person's own work."""

    time: Timestamp
    task: Task
    attempt: Attempt | None = None
    moved_from: str = ""  # The name of the runtime that had the work before, if that was another.


def timeline(tasks: Iterable[Task]) -> list[Entry]:
    """The entries of these tasks, oldest first."""
    entries: list[Entry] = []
    for task in tasks:
        entries += [Entry(attempt.dispatch_time, task, attempt) for attempt in task.attempts]
        if task.source in (TASK_SOURCE_REWIND, TASK_SOURCE_HAND_BACK):
            entries.append(Entry(task.create_time, task))
    entries.sort(key=lambda entry: times.micros(entry.time))

    # The tasks of one line of work share their files and session, so those move between tasks too.
    latest: dict[str, Attempt] = {}
    for place, entry in enumerate(entries):
        if attempt := entry.attempt:
            before = latest.get(entry.task.line_id, attempt)
            if before.runtime_id != attempt.runtime_id:
                entries[place] = Entry(entry.time, entry.task, attempt, before.runtime_name)
            latest[entry.task.line_id] = attempt
    return entries
