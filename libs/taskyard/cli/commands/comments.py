"""Comments, on issues and in chats."""

from collections.abc import Iterable
from typing import Any

import click

from taskyard.cli import terminal, views
from taskyard.cli.commands import live_runs
from taskyard.cli.commands.attachments import show_attachments
from taskyard.cli.flags import Flag
from taskyard.cli.invocation import Command, client, common, read_text
from taskyard.cli.resources import Resource
from taskyard.core.text import headline
from taskyard.v1 import comment_pb2
from taskyard.v1.comment_pb2 import Comment, CreateCommentRequest, CreateCommentResponse
from taskyard.v1.task_pb2 import WAIT_REASON_NEXT_IN_LINE

_VERBS = {comment_pb2.COMMENT_KIND_NOTE: "noted", comment_pb2.COMMENT_KIND_QUESTION: "asked"}

note_option = click.option(
    "--note", is_flag=True, help="For the record: wake only the agents that it mentions."
)


def show_thread(comments: Iterable[Comment]) -> None:
    """Print comments, each under its author and its age."""
    for each in comments:
        about = f" {_VERBS.get(each.kind, 'wrote')} {views.when(each.create_time)}"
        waits = ", and waits for an answer" if each.awaits_answer else ""
        terminal.say("\n", (views.cell(each, "author").plain, "bold"), (about, "dim"), (waits, "magenta"))
        terminal.say("  " + terminal.clean(each.body).strip("\n").replace("\n", "\n  "))
        show_attachments(each.attachments, indent=2)
        if not each.awaits_answer:
            views.show_standing(each.standing, indent=2)


def post(body: str, note: bool = False, **where: Any) -> CreateCommentResponse:
    """Write a comment in the thread that `where` names, and print the store's warnings."""
    kind = comment_pb2.COMMENT_KIND_NOTE if note else comment_pb2.COMMENT_KIND_MESSAGE
    answer = client().comments.CreateComment(CreateCommentRequest(body=body, kind=kind, **where))
    for warning in answer.warnings:
        terminal.warn(warning)
    return answer


def report_posted(answer: CreateCommentResponse) -> None:
    """Say which agents a comment is for, and whether it has to wait for them."""
    steered = {
        task.id: each.id
        for task in answer.tasks
        for each in task.messages
        if each.comment_id == answer.comment.id
    }
    for task in answer.tasks:
        if task.id in steered and not common("json"):
            live_runs.report_delivery(task, client().live.wait_for_delivery(task, steered[task.id]))
    others = [task for task in answer.tasks if task.id not in steered]
    if steered and not (others or common("json")):
        return
    woken = ", ".join(f"{task.agent} (task {views.short(task.id)})" for task in others)
    waiting = [task for task in others if task.wait_reason != WAIT_REASON_NEXT_IN_LINE]
    verb = "Queued for" if waiting else "Sent to"
    views.report(answer.comment, f"{verb} {woken}." if woken else "Added to the thread; it woke no agent.")
    for task in () if common("json") else waiting:
        views.show_standing(task.standing, indent=2)


COMMENTS = Resource(
    Comment,
    "comments",
    columns={
        "id": "id",
        "author": "author",
        "kind": "kind",
        "written": "create_time",
        "text": lambda record: headline(record.body),
    },
    flags=[Flag("--body TEXT", "body", "The new text. Changing it wakes nobody.")],
    filters=[
        Flag("--issue ISSUE", "issue", "This issue's thread."),
        Flag("--chat CHAT", "chat", "This chat's thread."),
    ],
    label=lambda record: record.id,
)
comment = COMMENTS.group("comment", "List, change and delete comments.", "list get update delete")


@click.command(cls=Command)
@click.argument("question", metavar="TEXT", type=read_text)
def ask(question: str) -> None:
    """From a running task, ask a person a question."""
    request = CreateCommentRequest(body=question, kind=comment_pb2.COMMENT_KIND_QUESTION)
    asked = client().comments.CreateComment(request).comment
    views.report(asked, "The question is in the inbox. End your turn; the answer will start a follow-up.")
