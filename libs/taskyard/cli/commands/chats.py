"""Chats."""

import importlib
import sys
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice, takewhile
from pathlib import Path

import click

from taskyard.cli import terminal, views
from taskyard.cli.commands.attachments import attach_option, upload
from taskyard.cli.commands.comments import note_option, post, report_posted, show_thread
from taskyard.cli.commands.tasks import TASKS
from taskyard.cli.flags import Flag
from taskyard.cli.git import REPOSITORIES
from taskyard.cli.invocation import client, common, read_text
from taskyard.cli.resources import Resource, limit_option, row_limit
from taskyard.cli.transcript import Transcript, outcome
from taskyard.client import paged
from taskyard.core.errors import FailedPrecondition, InvalidArgument, Unavailable
from taskyard.v1 import comment_pb2, task_pb2
from taskyard.v1.chat_pb2 import Chat
from taskyard.v1.comment_pb2 import Comment, ListCommentsRequest
from taskyard.v1.task_pb2 import ListTasksRequest, Task

_RECALLED = 10  # Opening a chat shows this many of its messages.
_UNFINISHED = (task_pb2.TASK_STATUS_QUEUED, task_pb2.TASK_STATUS_DISPATCHED, task_pb2.TASK_STATUS_RUNNING)

CHATS = Resource(
    Chat,
    "chats",
    columns={"name": "name", "with": lambda record: record.agent or ("channel", "dim"), "topic": "topic"},
    flags=[
        Flag("--agent AGENT", "agent", "Who answers every message. Without one, @name picks who runs."),
        Flag("--topic TEXT", "topic", "What it is about. Agents are told."),
    ],
    creation_flags=[REPOSITORIES],
    when_empty="Start one with `taskyard chat create NAME --agent AGENT`.",
)
chat = CHATS.group("chat", "Talk with agents, without an issue.", "create list get update delete")

chat_argument = click.argument("key", metavar="CHAT")


def _newest_first(key: str) -> Iterable[Comment]:
    return paged(client().comments.ListComments, ListCommentsRequest(chat=key, newest_first=True))


def _stream_reply(task: Task) -> Task:
    terminal.say("\n", (task.agent, "bold"))
    finished = Transcript(client(), task, quiet=True).follow()
    if finished.status != task_pb2.TASK_STATUS_COMPLETED:
        outcome(finished)
    return finished


@chat.command()
@chat_argument
@click.argument("body", metavar="TEXT", type=read_text)
@note_option
@click.option("--wait", "-w", is_flag=True, help="Show the replies as they come. Exits with 1 if one fails.")
@attach_option
def send(key: str, body: str, note: bool, wait: bool, attach: tuple[Path, ...]) -> int:
    """Send a message."""
    answer = post(body, note, chat=key, attachment_ids=upload(attach))
    if not (wait and answer.tasks):
        report_posted(answer)
        return 0
    replies = [
        client().wait_for_task(task.id) if common("json") else _stream_reply(task) for task in answer.tasks
    ]
    views.printed_json(replies)
    return int(any(task.status != task_pb2.TASK_STATUS_COMPLETED for task in replies))


@chat.command(params=[limit_option()])
@chat_argument
def show(key: str, limit: int | None) -> None:
    """Show a chat's latest messages."""
    messages = list(islice(_newest_first(key), row_limit(limit)))[::-1]
    if not views.printed_json(messages):
        show_thread(messages)
        if not messages:
            terminal.remark(f"Nobody has written yet. Begin with `taskyard chat open {key}`.")


class _Conversation:
    def __init__(self, chat_id: str) -> None:
        self._chat_id = chat_id
        self._latest = ""
        # These are the IDs of our own messages, and of the tasks whose replies were streamed.
        self._shown: set[str] = set()

    def catch_up(self, most: int | None = None) -> None:
        """Show what others have written meanwhile."""
        newer = takewhile(lambda message: message.id != self._latest, _newest_first(self._chat_id))
        messages = list(islice(newer, most))[::-1]
        self._latest = messages[-1].id if messages else self._latest
        show_thread(message for message in messages if self._source(message) not in self._shown)

    def say(self, line: str) -> None:
        """Send a message, and stream each reply, also those of agents that a reply wakes."""
        answer = post(line, chat=self._chat_id)
        self._shown.add(answer.comment.id)
        tasks = list(answer.tasks)
        while tasks:
            for task in tasks:
                self._stream(task)
            woken = client().tasks.ListTasks(ListTasksRequest(chat=self._chat_id, statuses=_UNFINISHED)).tasks
            tasks = [task for task in reversed(woken) if task.id not in self._shown]

    def _stream(self, task: Task) -> None:
        self._shown.add(task.id)
        try:
            _stream_reply(task)
        except KeyboardInterrupt:
            with suppress(FailedPrecondition):  # The task may have finished just now.
                TASKS.call("Cancel", task.id)
            terminal.remark("\nStopped.")

    @staticmethod
    def _source(message: Comment) -> str:
        return message.author.task_id if message.kind == comment_pb2.COMMENT_KIND_RESULT else message.id


@chat.command("open")
@chat_argument
def open_chat(key: str) -> None:
    """Chat in the terminal. Ctrl-C stops a reply, and Ctrl-D or /quit leaves."""
    found = CHATS.call("Get", key)
    if sys.stdin.isatty():
        with suppress(ImportError):
            importlib.import_module("readline")  # Importing this gives input() line editing and a history.
    whom = f"with {found.agent}" if found.agent else "where @name picks who answers"
    terminal.say((found.name, "bold"), (f", {whom}. An empty line fetches news, and Ctrl-D leaves.", "dim"))
    conversation = _Conversation(found.id)
    conversation.catch_up(_RECALLED)
    with suppress(EOFError):
        while (line := input("\n> ").strip()) != "/quit":
            try:
                if line:
                    conversation.say(line)
                conversation.catch_up()
            except (InvalidArgument, Unavailable) as error:
                terminal.warn(error.message)
    terminal.say()
