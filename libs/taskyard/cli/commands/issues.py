"""Issues."""

from typing import Any

import click

from taskyard.cli import graph, terminal, views
from taskyard.cli.checkout import check_out
from taskyard.cli.commands.comments import note_option, post, report_posted, show_thread
from taskyard.cli.commands.tasks import cause, report_queued
from taskyard.cli.diffs import show_diff, stat_option
from taskyard.cli.flags import PRIORITY, Flag, budget, options, set_fields
from taskyard.cli.following import conclude, follow_issue, standing, steps_of
from taskyard.cli.git import REPOSITORIES
from taskyard.cli.invocation import client, common, read_text, timeout_option
from taskyard.cli.resources import PAGE_SIZE, Resource
from taskyard.client import paged
from taskyard.core.errors import FailedPrecondition
from taskyard.core.text import headline
from taskyard.v1.comment_pb2 import ListCommentsRequest
from taskyard.v1.issue_pb2 import ISSUE_STATUS_ERROR, Issue, RequestIssueChangesRequest, RerunIssueRequest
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
    "message": lambda task: headline(task.failure_message or task.wait_message, 200),
}


def _show(record: Issue) -> None:
    terminal.say((f"Issue {record.number}: {record.title}", "bold"))
    views.page(record, hidden=["number", "title", "description", "plan", "settled", "started_tasks"])
    if record.description:
        terminal.say("\n", record.description.rstrip())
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


SETTINGS = (
    Flag("--workflow WORKFLOW", "workflow", "The workflow that drives it."),
    REPOSITORIES,
    PRIORITY,
    Flag("--max-retries N", "max_retries", "How often its workflow is retried by itself."),
    *budget("max", "budget", "for the whole issue"),
)
_DESCRIPTION = Flag("--description TEXT", "description", "What is to be done, in Markdown.")
_NEW_ISSUE = (
    _DESCRIPTION,
    Flag("--assign AGENT", "assignee", "The agent that starts on it at once."),
    *SETTINGS,
)

ISSUES = Resource(
    Issue,
    "issues",
    columns={
        "#": "number",
        "status": "status",
        "driven by": lambda record: record.assignee or record.workflow,
        "priority": "priority",
        "updated": "update_time",
        "title": "title",
    },
    flags=[Flag("--title TEXT", "title", "One line."), _DESCRIPTION, *SETTINGS],
    filters=[
        Flag("--status STATUS", "filter.statuses", "Only these; repeatable. By default all but archived."),
        Flag("--agent AGENT", "filter.assignee", "Only those assigned to this agent."),
        Flag("--workflow WORKFLOW", "filter.workflow", "Only those that this workflow drives."),
        Flag("--source SOURCE", "filter.author_kind", "Who filed them; autopilots are the system."),
        Flag("--search WORDS", "filter.text", "Only those with this in the title or the description."),
    ],
    label=lambda record: str(record.number),
    show=_show,
    when_empty="File one with `taskyard issue create TITLE`.",
)
issue = ISSUES.group("issue", "File, steer and review issues.", "list get update")

issue_argument = click.argument("key", metavar="ISSUE")
commit_option = click.option(
    "--commit",
    default="",
    metavar="SHA",
    help="The commit that you reviewed; refused if the work has moved on.",
)


def _report(record: Issue, done: str) -> int:
    """A workflow that cannot start is no failed call, but it is a failed command."""
    broken = record.status == ISSUE_STATUS_ERROR
    hint = {"Follow it": f"taskyard issue wait {record.number} --follow"}
    if not record.HasField("plan") and not record.assignee:
        verb = f"start {record.number}" if record.workflow else f"assign {record.number} AGENT"
        hint = {"Start it": f"taskyard issue {verb}"}
    sentence = f"{done} issue ", (str(record.number), "bold"), "; it ", standing(record)
    views.report(
        record, *sentence, f": {record.error_message}" if broken else ".", then=None if broken else hint
    )
    return int(broken)


@issue.command(params=options(Issue, _NEW_ISSUE))
@click.argument("title", type=read_text)
@click.option("--start", is_flag=True, help="Start its workflow at once.")
def create(title: str, start: bool, **given: Any) -> int:
    """File an issue."""
    set_fields(wanted := Issue(title=title.strip()), _NEW_ISSUE, given)
    return _report(ISSUES.call("Create", wanted, start=start), "Created")


@issue.command()
@issue_argument
@click.argument("agent")
def assign(key: str, agent: str) -> None:
    """Give an issue to an agent. The former assignee's tasks are cancelled."""
    _report(ISSUES.call("Assign", key, agent=agent), "Assigned")


@issue.command()
@issue_argument
@click.argument("body", metavar="TEXT", type=read_text)
@note_option
def comment(key: str, body: str, note: bool) -> None:
    """Comment on an issue. It wakes the agents that it mentions with @name, or else the assignee."""
    report_posted(post(body, note, issue=key))


@issue.command()
@issue_argument
@click.option(
    "--task", default="", metavar="TASK", help="The task to replace; by default the assignee's current one."
)
def rerun(key: str, task: str) -> None:
    """Do a task again, with a fresh session and the files as they were before it."""
    answer = client().issues.RerunIssue(RerunIssueRequest(issue=key, task_id=task))
    if answer.HasField("task"):
        report_queued(answer.task)
    else:
        views.report(answer.task, "The step will run again when its turn comes.")


@issue.command()
@issue_argument
def start(key: str) -> int:
    """Start an issue's workflow."""
    return _report(ISSUES.call("Start", key), "Started")


@issue.command()
@issue_argument
def resume(key: str) -> int:
    """Reset the retry counters of an issue in error, and run its failed steps again."""
    return _report(ISSUES.call("Resume", key), "Resumed")


@issue.command()
@issue_argument
@timeout_option
@click.option("--follow", "-f", is_flag=True, help="Show the logs of its tasks meanwhile.")
def wait(key: str, timeout: float | None, follow: bool) -> int:
    """Wait until nothing more will happen without a person. Exits with 1 if the work failed."""
    if follow and not common("json"):
        return conclude(client(), follow_issue(client(), ISSUES.call("Get", key), timeout))
    return conclude(client(), client().wait_for_issue(key, timeout))


@issue.command()
@issue_argument
@stat_option
def diff(key: str, stat: bool) -> None:
    """Show all that an issue's latest work changed."""
    show_diff(*client().diff(issue=key), total=True, stat=stat)


@issue.command()
@issue_argument
@click.option("--branch", metavar="NAME", help="What to call the branch here.")
@click.option("--repo", metavar="NAME", help="Which of the issue's repositories this is a clone of.")
@click.option("--switch/--no-switch", default=True, help="Whether to switch to the branch.")
def checkout(key: str, branch: str | None, repo: str | None, switch: bool) -> None:
    """Bring an issue's branch from the store into the clone that you are in."""
    found = ISSUES.call("Get", key)
    if not found.work.repositories:
        raise FailedPrecondition(
            f"Issue {found.number} has no work yet; see `taskyard issue get {found.number}`."
        )
    work, branch = check_out(client(), found.work, repo, branch, switch)
    verb = "Switched to" if switch else "Fetched"
    views.report(work, f"{verb} branch ", (branch, "bold"), ": ", views.changes(work.total_changes), ".")


@issue.command()
@issue_argument
@commit_option
def approve(key: str, commit: str) -> None:
    """Accept the work, and complete the issue."""
    ISSUES.report(ISSUES.call("Approve", key, commit=commit), "Approved")


@issue.command("request-changes")
@issue_argument
@click.argument("feedback", metavar="TEXT", type=read_text)
@click.option("--step", "nodes", multiple=True, metavar="NODE", help="A step to run again; by default all.")
@commit_option
def request_changes(key: str, **fields: Any) -> None:
    """Send the work back with feedback."""
    _report(
        client().issues.RequestIssueChanges(RequestIssueChangesRequest(issue=key, **fields)).issue,
        "Sent back",
    )


issue.add_command(ISSUES.action("archive", "Archived", "Cancel an issue's tasks, and put it away for good."))
