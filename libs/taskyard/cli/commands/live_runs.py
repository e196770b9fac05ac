"""The commands on a task that runs: steering, pausing and resuming it, and fetching its newest files."""

import click

from taskyard.cli import terminal, views
from taskyard.cli.invocation import Command, client, read_text, seconds
from taskyard.client.live_runs import DELIVERY_SECONDS
from taskyard.core import messages, tasks
from taskyard.core.remedies import Remedy
from taskyard.core.text import headline
from taskyard.v1 import task_pb2 as pb
from taskyard.v1.issue_pb2 import Issue

_task_argument = click.argument("key", metavar="TASK")
_VERDICTS = {
    messages.WAITING: "Waiting for",
    messages.DELIVERED: "Delivered to",
    messages.READ: "Delivered to",
    messages.FOLLOW_UP: "Queued for",
}


def status(task: pb.Task) -> terminal.Part:
    """A task's status in a word. The API counts a paused task as queued."""
    is_paused = task.HasField("pause") and task.status == tasks.QUEUED
    return ("paused", "magenta") if is_paused else views.cell(task, "status")


def show_messages(task: pb.Task) -> None:
    """List the messages that were sent to a task, and how far each has got."""
    if task.messages:
        terminal.heading("Messages")
        columns: views.Columns = {
            "from": "author",
            "sent": "create_time",
            "state": "state",
            "text": lambda message: headline(message.text),
            "now": messages.progress,
        }
        views.rows(task.messages, columns)


def report_delivery(task: pb.Task, message: pb.TaskMessage) -> None:
    """Tell a message's sender whether it was delivered, or what it waits for."""
    name, verdict = views.short(task.id), _VERDICTS.get(message.state, "Not delivered to")
    hint = {"See whether it has arrived": f"taskyard task get {name}"} if message.wait_message else {}
    views.report(message, f"{verdict} {task.agent} (task {name}). {messages.progress(message)}", then=hint)


def fetch_newest_files(task: pb.Task) -> pb.Task:
    """Have a running task's files stored as they are now, or warn that the stored ones may be older."""
    task, warning = client().live.with_newest_files(task)
    if warning:
        terminal.warn(warning)
    return task


def newest_work(issue: Issue, named: str) -> str:
    """Fetch the files of the unfinished task that an issue's diff should show, and return its ID, if any."""
    if named:
        fetch_newest_files(client().tasks.GetTask(pb.GetTaskRequest(task=named)).task)
        return ""
    if not (candidates := client().live.under_way(issue)):
        return ""
    chosen = fetch_newest_files(candidates[0])
    if others := [views.short(each.id) for each in candidates if each.id != chosen.id]:
        terminal.remark(f"This is task {views.short(chosen.id)}. With --task, see {' or '.join(others)}.")
    return chosen.id if chosen.HasField("work") else ""


@click.command(cls=Command)
@_task_argument
@click.argument("text", type=read_text)
@click.option(
    "--wait",
    type=seconds,
    default=f"{DELIVERY_SECONDS:g}s",
    metavar="DURATION",
    show_default=True,
    help="How long to wait for it to be delivered.",
)
def steer(key: str, text: str, wait: float) -> int:
    """Send a message to a task's agent while it works."""
    answer = client().tasks.SteerTask(pb.SteerTaskRequest(task=key, text=text))
    message = client().live.wait_for_delivery(answer.task, answer.message_id, wait)
    report_delivery(answer.task, message)
    return int(message.state == messages.UNDELIVERED)


@click.command(cls=Command)
@_task_argument
def pause(key: str) -> None:
    """Stop a task's tool, save its files and conversation, and free its slot. It costs no attempt."""
    task = client().live.pause(key)
    name = views.short(task.id)
    if task.status not in tasks.OPEN:
        views.report(task, f"Task {name} ended before it could be paused: ", views.cell(task, "status"), ".")
        return
    hint = {Remedy.RESUME_TASK.label: Remedy.RESUME_TASK.command(task=name)}
    views.report(task, task.standing.message, then=hint)


@click.command(cls=Command)
@_task_argument
def resume(key: str) -> None:
    """Let a paused task go on where it stopped, on any suitable runtime."""
    task = client().tasks.ResumeTask(pb.ResumeTaskRequest(task=key)).task
    name = views.short(task.id)
    hint = {"Follow it": f"taskyard task logs -f {name}"}
    views.report(task, "Resumed task ", (name, "bold"), f". {task.standing.message}", then=hint)


COMMANDS = (steer, pause, resume)
