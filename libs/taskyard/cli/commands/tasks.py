"""Tasks."""

from collections import deque
from collections.abc import Iterable
from typing import Any

import click

from taskyard.cli import terminal, views
from taskyard.cli.commands import live_runs
from taskyard.cli.diffs import show_diff, stat_option
from taskyard.cli.flags import PRIORITY, Flag, options, set_fields
from taskyard.cli.git import REPOSITORIES
from taskyard.cli.invocation import client, common, read_text, timeout_option
from taskyard.cli.resources import Resource
from taskyard.cli.transcript import Transcript, outcome
from taskyard.client.paging import pages
from taskyard.core import limits
from taskyard.core.text import headline
from taskyard.v1.log_pb2 import ListTaskLogRequest, LogEntry
from taskyard.v1.task_pb2 import TASK_STATUS_COMPLETED, BatchCreateTasksRequest, SubmitTaskRequest, Task

_LOG_PAGE = 10_000


def cause(record: Task) -> terminal.Part:
    """Why it waits or failed, in a word."""
    return views.cell(record, "failure_reason") or views.cell(record, "wait_reason")


def _show(record: Task) -> None:
    views.page(
        record,
        hidden=[
            "attempts",
            "prompt",
            "output",
            "issue_id",
            "line_id",
            "step_id",
            "comment_ids",
            "wait_message",
            "messages",
            "pause",
        ],
    )
    if record.attempts:
        terminal.heading("Attempts")
        columns: views.Columns = {
            "#": "number",
            "status": "status",
            "runtime": "runtime_name",
            **({"fallback": "fallback"} if any(each.fallback for each in record.attempts) else {}),
            "started": "dispatch_time",
            "resumed": "resumed",
            "spent": "usage",
            "reason": "failure_reason",
            "message": lambda attempt: headline(attempt.failure_message, 200),
        }
        views.rows(record.attempts, columns)
    live_runs.show_messages(record)
    for title, words in (("Prompt", record.prompt), ("Answer", record.output)):
        if words.strip() not in ("", record.title):
            terminal.heading(title)
            terminal.say(words.rstrip())


TASKS = Resource(
    Task,
    "tasks",
    columns={
        "id": lambda record: views.short(record.id),
        "status": live_runs.status,
        "why": cause,
        "agent": "agent",
        "source": "source",
        "issue": "issue_number",
        "created": "create_time",
        "title": "title",
        "now": lambda record: views.standing(record.standing),
    },
    flags=[PRIORITY],
    filters=[
        Flag("--status STATUS", "statuses", "Only these; repeatable."),
        Flag("--source SOURCE", "sources", "Only these; repeatable."),
        Flag("--agent AGENT", "agent", "Only this agent's."),
        Flag("--issue ISSUE", "issue", "Only this issue's."),
        Flag("--chat CHAT", "chat", "Only this chat's."),
        Flag("--search WORDS", "text", "Only those with these words in the title or the prompt."),
    ],
    label=lambda record: views.short(record.id),
    show=_show,
    when_empty="Start one with `taskyard run PROMPT`.",
)
task = TASKS.group("task", "Submit, watch, steer, pause and cancel tasks.", "list get update delete")
task.add_command(TASKS.action("cancel", "Cancelled", "Cancel a task, and end its tool."))
for each in live_runs.COMMANDS:
    task.add_command(each)

task_argument = click.argument("key", metavar="TASK")
_NEW_TASK = (Flag("--agent AGENT", "agent", "Who does it.", required=True), REPOSITORIES, PRIORITY)


def report_queued(queued: Task) -> None:
    """Say that a task is in the queue, and how to follow it."""
    name = views.short(queued.id)
    views.report(
        queued,
        "Queued task ",
        (name, "bold"),
        f" for {queued.agent}.",
        then={"Follow it": f"taskyard task logs -f {name}"},
    )


@task.command(params=options(SubmitTaskRequest, _NEW_TASK, creating=True))
@click.argument("prompt", type=read_text)
@click.option("--each-line", is_flag=True, help="Queue a task for each line of PROMPT: all of them, or none.")
def submit(prompt: str, each_line: bool, **given: Any) -> None:
    """Queue a task that belongs to no issue. A PROMPT of `-` is read from standard input."""
    set_fields(request := SubmitTaskRequest(prompt=prompt), _NEW_TASK, given)
    if each_line:
        _submit_each_line(request)
    else:
        report_queued(client().tasks.SubmitTask(request).task)


def _submit_each_line(request: SubmitTaskRequest) -> None:
    """Queue a copy of the request for each line of its prompt that is not blank."""
    lines = [line.strip() for line in request.prompt.split("\n") if line.strip()]
    if not 0 < len(lines) <= limits.TASKS_PER_BATCH:
        raise click.UsageError(f"Give from 1 to {limits.TASKS_PER_BATCH:,} lines, not {len(lines):,}.")
    batch = BatchCreateTasksRequest()
    for line in lines:
        request.prompt = line
        batch.requests.append(request)
    queued = client().tasks.BatchCreateTasks(batch).tasks
    if not views.printed_json(queued):
        terminal.say(f"Queued {views.count(len(queued), 'task')} for {queued[0].agent}.")
        terminal.suggest("See them", f"taskyard task list --agent {queued[0].agent}")


@task.command()
@task_argument
@timeout_option
def wait(key: str, timeout: float | None) -> int:
    """Wait for a task to finish, and print its answer. Exits with 0 if it completed."""
    finished = client().wait_for_task(key, timeout)
    if not views.printed_json(finished):
        if finished.output:
            terminal.say(finished.output.rstrip())
        outcome(finished)
    return int(finished.status != TASK_STATUS_COMPLETED)


def _tail(task_id: str, count: int, attempt: int) -> list[LogEntry]:
    """The end of the log, far enough back to hold `count` entries of that attempt or later ones."""
    entries: deque[LogEntry] = deque()
    request = ListTaskLogRequest(
        task=task_id, from_end=True, page_size=_LOG_PAGE if attempt else min(count, _LOG_PAGE)
    )
    for page in pages(client().logs.ListTaskLog, request):
        entries.extendleft(reversed(page.entries))
        if (count := count - sum(entry.attempt >= attempt for entry in page.entries)) <= 0:
            break
    return list(entries)


def _by_attempt(entries: Iterable[LogEntry]) -> list[LogEntry]:
    return sorted(entries, key=lambda entry: entry.attempt)


def log_options(command: Any) -> Any:
    """Give a command the options that `show_log` takes."""
    for option in (
        click.option("--full", is_flag=True, help="Show reasoning, and tool calls and results whole."),
        click.option("--tail", type=click.IntRange(1), metavar="N", help="Start with the last N entries."),
        click.option("--follow", "-f", is_flag=True, help="Go on until the task has finished."),
    ):
        command = option(command)
    return command


def show_log(key: str, follow: bool, tail: int | None, full: bool) -> None:
    """Print a task's log or its last entries, and with `follow` go on until the task has finished."""
    found = TASKS.call("Get", key)
    batches: Iterable[Iterable[LogEntry]] = []
    cursor = ""
    # A lost attempt's last lines can arrive after its successor's. People read them attempt by attempt,
    # while programs get them in the order of arrival, which is the order of their cursors.
    regroup = len(found.attempts) > 1 and not common("json")
    if tail and (last := _tail(found.id, tail, len(found.attempts) if regroup else 0)):
        batches, cursor = [(_by_attempt(last) if regroup else last)[-tail:]], last[-1].cursor
    elif not follow:
        request = ListTaskLogRequest(task=found.id, page_size=_LOG_PAGE)
        batches = (page.entries for page in pages(client().logs.ListTaskLog, request))
        if regroup:
            batches = [_by_attempt(entry for batch in batches for entry in batch)]
    if common("json") and follow:
        for batch in (*batches, client().watch_log(found.id, cursor=cursor)):
            for entry in batch:
                views.printed_json(entry, indent=None)
    elif not views.printed_json(entry for batch in batches for entry in batch):
        transcript = Transcript(client(), found, full=full)
        for batch in batches:
            transcript.show(batch)
        if follow:
            outcome(transcript.follow(cursor=cursor))
        else:
            transcript.end_line()


@task.command()
@task_argument
@log_options
def logs(key: str, **how: Any) -> None:
    """Show a task's log. With --follow and --json, one entry a line."""
    show_log(key, **how)


@task.command()
@task_argument
@stat_option
def diff(key: str, stat: bool) -> None:
    """Show what a task changed. For one that runs, these are the files as they are now."""
    live_runs.fetch_newest_files(TASKS.call("Get", key))
    show_diff(*client().diff(task=key), total=False, stat=stat)
