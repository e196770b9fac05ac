"""What the checkers read: what clients saw during a run, and what the store and the agents say after it."""

import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from taskyard.client import paged
from taskyard.core.errors import DeadlineExceeded, TaskyardError, Unavailable
from taskyard.v1 import comment_pb2, event_pb2, issue_pb2, task_pb2
from tests.chaos.workload import Workload

UNFINISHED = [task_pb2.TASK_STATUS_QUEUED, task_pb2.TASK_STATUS_DISPATCHED, task_pb2.TASK_STATUS_RUNNING]
_SECONDS_BETWEEN_LOOKS = 0.5


@dataclass
class History:
    accepted: Workload
    faults: list
    sightings: list = field(default_factory=list)  # of unfinished tasks: (a time just afterwards, the task)
    watched: list = field(default_factory=list)  # the events that one watch gave, through all the faults
    watch_error: str = ""
    stranded: dict = field(default_factory=dict)  # the ID of the lost runtime that each such task waited for
    tasks: dict = field(default_factory=dict)
    issues: dict = field(default_factory=dict)
    comments: list = field(default_factory=list)
    events: list = field(default_factory=list)
    logs: dict = field(default_factory=dict)  # of each completed task
    runs: list = field(default_factory=list)  # the agents' own records
    service_logs: dict = field(default_factory=dict)

    def attempt_of(self, run):
        attempts = self.tasks[run.task_id].attempts if run.task_id in self.tasks else []
        return next((attempt for attempt in attempts if attempt.number == run.attempt), None)


def look(client, history):
    """Note the unfinished tasks as they are now."""
    for statuses in (UNFINISHED[:1], UNFINISHED[1:]):
        with suppress(Unavailable, DeadlineExceeded):
            tasks = client.tasks.ListTasks(task_pb2.ListTasksRequest(statuses=statuses), timeout=2).tasks
            history.sightings += [(time.time(), task) for task in tasks]


@contextmanager
def observing(workspace, history):
    client, done = workspace.cluster.client(workspace.token), threading.Event()
    history.watched += client.events.ListEvents(event_pb2.ListEventsRequest(page_size=1)).events

    def keep_looking():
        while not done.wait(_SECONDS_BETWEEN_LOOKS):
            look(client, history)

    def keep_watching():
        try:
            for event in client.watch_events(cursor=history.watched[0].cursor):
                history.watched.append(event)
        except TaskyardError as error:
            history.watch_error = "" if done.is_set() else error.message

    looker, watcher = threading.Thread(target=keep_looking), threading.Thread(target=keep_watching)
    looker.start()
    watcher.start()
    try:
        yield
    finally:
        done.set()
        looker.join()
        client.close()
        watcher.join()


def read_outcome(rig, history):
    workspace, client = rig.workspace, rig.workspace.client
    history.runs = history.accepted.script.runs
    history.tasks = {task.id: task for task in workspace.tasks(page_size=1000)}
    issues = paged(client.issues.ListIssues, issue_pb2.ListIssuesRequest(page_size=1000))
    history.issues = {issue.id: issue for issue in issues}
    for chat in history.accepted.chats:
        history.comments += paged(client.comments.ListComments, comment_pb2.ListCommentsRequest(chat=chat))
    history.events = list(paged(client.events.ListEvents, event_pb2.ListEventsRequest(page_size=1000)))
    completed = (task for task in history.tasks.values() if task.status == task_pb2.TASK_STATUS_COMPLETED)
    history.logs = {task.id: workspace.log(task.id) for task in completed}
