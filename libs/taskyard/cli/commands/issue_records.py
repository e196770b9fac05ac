"""What the commands on issues share: the flags that set an issue, and how one is shown."""

from taskyard.cli import graph, terminal, views
from taskyard.cli.commands.attachments import show_attachments
from taskyard.cli.commands.comments import show_thread
from taskyard.cli.commands.issue_work import show_branches
from taskyard.cli.commands.tasks import cause
from taskyard.cli.flags import PRIORITY, Flag, budget
from taskyard.cli.following import follow_hint, standing, steps_of
from taskyard.cli.git import REPOSITORIES, reference
from taskyard.cli.invocation import client
from taskyard.cli.resources import PAGE_SIZE, Resource
from taskyard.client import paged
from taskyard.core.remedies import Remedy
from taskyard.core.text import headline
from taskyard.v1.comment_pb2 import ListCommentsRequest
from taskyard.v1.issue_pb2 import (
    ISSUE_STATUS_ERROR,
    Issue,
)
from taskyard.v1.task_pb2 import ListTasksRequest

_EXECUTION_LOG: views.Columns = {
    "task": lambda task: views.short(task.id),
    "source": lambda task: f"{views.cell(task, 'source')} {task.node}".strip(),
    "agent": "agent",
    "status": "status",
    "attempts": lambda task: str(len(task.attempts)),
    "created": "create_time",
    "spent": "usage",
    "why": cause,
    "message": lambda task: headline(task.failure_message or task.standing.message, 200),
}


_SHOWN_AS_RELATIONS = (
    *("after", "blockers", "waiting_for", "unmerged_blockers", "dependents"),
    *("parent_id", "is_split", "sub_issues", "awaited_sub_issues"),
)


def _show_relations(record: Issue) -> None:
    sections = {"After": record.blockers, "Comes before": record.dependents, "Sub-issues": record.sub_issues}
    for heading, related in sections.items():
        if related:
            terminal.heading(heading)
            views.rows(related, {"#": "number", "status": "status", "title": "title"})


def _show(record: Issue) -> None:
    terminal.say((f"Issue {record.number}: {record.title}", "bold"))
    views.page(
        record,
        hidden=[
            "number",
            "title",
            "description",
            "plan",
            "settled",
            "started_tasks",
            "attachments",
            "branches",
            "reviews",
            *_SHOWN_AS_RELATIONS,
        ],
    )
    if record.description:
        terminal.say("\n", record.description.rstrip())
    show_attachments(record.attachments)
    show_branches(record)
    _show_relations(record)
    if record.workflow and (steps := steps_of(client(), record.id)):
        terminal.heading("Steps")
        terminal.say(graph.draw_steps(steps))
    if thread := list(
        paged(client().comments.ListComments, ListCommentsRequest(issue=record.id, page_size=PAGE_SIZE))
    ):
        terminal.heading("Thread")
        show_thread(thread)
    if tasks := list(paged(client().tasks.ListTasks, ListTasksRequest(issue=record.id, page_size=PAGE_SIZE))):
        terminal.heading("Execution log")
        views.rows(reversed(tasks), _EXECUTION_LOG)


def _number(typed: str) -> str:
    return typed.strip().removeprefix("#")


SETTINGS = (
    Flag("--workflow WORKFLOW", "workflow", "The workflow that drives it."),
    REPOSITORIES,
    PRIORITY,
    Flag("--max-retries N", "max_retries", "How often its workflow is retried by itself."),
    Flag("--check TEXT", "check", "A shell command that the work must pass; by default the repository's."),
    Flag("--max-fixes N", "max_fixes", "How often a failing check goes back to the agent; by default 3."),
    Flag("--label LABEL", "labels", "A label to find it by. Repeatable."),
    Flag("--owner PERSON", "owner", "Who gets its questions, reviews and failures; by default you."),
    Flag("--follower PERSON", "followers", "Someone who gets them too. Repeatable."),
    Flag(
        "--after ISSUE",
        "after",
        "Wait until this issue is completed, and start from its work. Repeatable.",
        expand=lambda typed: {"after": [_number(part) for each in typed for part in each.split(",")]},
    ),
    Flag("--stack/--no-stack", "stack", "Start once that work waits for review, and follow its rework."),
    Flag(
        "--parent ISSUE",
        "parent",
        "Make it a sub-issue of this one.",
        expand=lambda typed: {"parent": _number(typed) or None},
    ),
    *budget("max", "budget", "for the whole issue"),
)
_DESCRIPTION = Flag("--description TEXT", "description", "What is to be done, in Markdown.")
TRIES = Flag(
    "--try AGENT", "tries", "One of several agents that each try it from the same start. Repeatable."
)
NEW_ISSUE = (
    _DESCRIPTION,
    TRIES,
    Flag("--assign AGENT", "assignee", "The agent that starts on it at once."),
    Flag("--key KEY", "key", "Your own name for it. If an issue has this key, no other is filed."),
    *SETTINGS,
)

ISSUES = Resource(
    Issue,
    "issues",
    columns={
        "#": "number",
        "status": "status",
        "driven by": lambda record: record.assignee or record.workflow or ", ".join(record.tries),
        "priority": "priority",
        "updated": "update_time",
        "labels": "labels",
        "title": "title",
        "now": lambda record: views.standing(record.standing),
    },
    flags=[Flag("--title TEXT", "title", "One line."), _DESCRIPTION, *SETTINGS],
    filters=[
        Flag("--status STATUS", "filter.statuses", "Only these; repeatable. By default all but archived."),
        Flag("--agent AGENT", "filter.assignee", "Only those assigned to this agent."),
        Flag("--owner PERSON", "filter.owner", "Only those that this person owns."),
        Flag("--workflow WORKFLOW", "filter.workflow", "Only those that this workflow drives."),
        Flag("--source SOURCE", "filter.author_kind", "Who filed them; autopilots are the system."),
        Flag("--search WORDS", "filter.text", "Only those with these words in the title or description."),
        Flag("--label LABEL", "filter.labels", "Only those with this label. Repeatable."),
        Flag(
            "--repo PATH|URL|NAME",
            "filter.repository",
            "Only those that work on this repository.",
            expand=lambda typed: {"filter.repository": reference(typed).get("url", typed)},
        ),
        Flag("--parent ISSUE", "filter.parent", "Only the sub-issues of this one."),
        Flag("--key KEY", "filter.key", "Only the one with this key."),
        Flag(
            "--unmerged", "filter.unmerged", "Only completed ones whose work has not reached its base branch."
        ),
    ],
    label=lambda record: str(record.number),
    show=_show,
    when_empty="File one with `taskyard issue create TITLE`.",
)


def report_standing(record: Issue, done: str) -> int:
    """Say what was done and how the issue stands. A workflow that cannot start makes the exit code 1."""
    broken = record.status == ISSUE_STATUS_ERROR
    hint = follow_hint(record)
    if not (record.HasField("plan") or record.assignee or record.tries):
        remedy = Remedy.START_ISSUE if record.workflow else Remedy.ASSIGN_ISSUE
        hint = {remedy.label: remedy.command(issue=record.number)}
    sentence = f"{done} issue ", (str(record.number), "bold"), "; it ", standing(record)
    views.report(
        record, *sentence, f": {record.error_message}" if broken else ".", then=None if broken else hint
    )
    return int(broken)
