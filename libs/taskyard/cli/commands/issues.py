"""Issues."""

from typing import Any

import click

from taskyard.cli import graph, terminal, views
from taskyard.cli.commands.comments import note_option, post, report_posted, show_thread
from taskyard.cli.commands.issue_work import COMMANDS, describe, get_issue, show_branches, suggest_branch
from taskyard.cli.commands.tasks import cause, report_queued
from taskyard.cli.flags import PRIORITY, Flag, budget, options, set_fields
from taskyard.cli.following import conclude, follow_issue, standing, steps_of
from taskyard.cli.git import REPOSITORIES, reference
from taskyard.cli.invocation import at_terminal, client, common, read_text, timeout_option
from taskyard.cli.merging import has_landed
from taskyard.cli.resources import PAGE_SIZE, Resource, limit_option, show_list
from taskyard.cli.several import each_issue
from taskyard.client import paged
from taskyard.core import branches
from taskyard.core.remedies import Remedy
from taskyard.core.text import headline
from taskyard.v1.comment_pb2 import ListCommentsRequest
from taskyard.v1.issue_pb2 import (
    ISSUE_STATUS_COMPLETED,
    ISSUE_STATUS_ERROR,
    ISSUE_STATUS_TODO,
    ApproveIssueRequest,
    CancelIssueRequest,
    ContinueIssueRequest,
    CreateIssueRequest,
    Issue,
    ListIssuesRequest,
    ListIssuesResponse,
    RequestIssueChangesRequest,
    RerunIssueRequest,
)
from taskyard.v1.task_pb2 import GetTaskRequest, ListTasksRequest, Task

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


def _show(record: Issue) -> None:
    terminal.say((f"Issue {record.number}: {record.title}", "bold"))
    views.page(
        record, hidden=["number", "title", "description", "plan", "settled", "started_tasks", "branches"]
    )
    if record.description:
        terminal.say("\n", record.description.rstrip())
    show_branches(record)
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
    Flag("--check TEXT", "check", "A shell command that the work must pass; by default the repository's."),
    Flag("--max-fixes N", "max_fixes", "How often a failing check goes back to the agent; by default 3."),
    Flag("--label LABEL", "labels", "A label to find it by. Repeatable."),
    Flag("--owner PERSON", "owner", "Who gets its questions, reviews and failures; by default you."),
    Flag("--follower PERSON", "followers", "Someone who gets them too. Repeatable."),
    *budget("max", "budget", "for the whole issue"),
)
_DESCRIPTION = Flag("--description TEXT", "description", "What is to be done, in Markdown.")
_NEW_ISSUE = (
    _DESCRIPTION,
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
        "driven by": lambda record: record.assignee or record.workflow,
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
        Flag("--search WORDS", "filter.text", "Only those with this in the title or the description."),
        Flag("--label LABEL", "filter.labels", "Only those with this label. Repeatable."),
        Flag(
            "--repo PATH|URL|NAME",
            "filter.repository",
            "Only those that work on this repository.",
            expand=lambda typed: {"filter.repository": reference(typed).get("url", typed)},
        ),
        Flag("--key KEY", "filter.key", "Only the one with this key."),
        Flag(
            "--unmerged", "filter.unmerged", "Only completed ones whose work has not reached its base branch."
        ),
    ],
    label=lambda record: str(record.number),
    show=_show,
    when_empty="File one with `taskyard issue create TITLE`.",
)
issue = ISSUES.group("issue", "File, steer and review issues.", "")

commit_option = click.option(
    "--commit",
    default="",
    metavar="SHA",
    help="The commit that you reviewed; refused if the work has moved on.",
)


def _report(record: Issue, done: str) -> int:
    """Say what was done and how the issue stands. A workflow that cannot start makes the exit code 1."""
    broken = record.status == ISSUE_STATUS_ERROR
    hint = {"Follow it": f"taskyard issue wait {record.number} --follow"}
    if not record.HasField("plan") and not record.assignee:
        remedy = Remedy.START_ISSUE if record.workflow else Remedy.ASSIGN_ISSUE
        hint = {remedy.label: remedy.command(issue=record.number)}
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
    answer = client().issues.CreateIssue(CreateIssueRequest(issue=wanted, start=start))
    if not answer.existed:
        return _report(answer.issue, "Created")
    views.report(
        answer.issue, "Issue ", (str(answer.issue.number), "bold"), " has that key; nothing was filed."
    )
    return 0


@issue.command("list", params=[*options(ListIssuesRequest, ISSUES.filters), limit_option()])
def list_issues(limit: int | None, **given: Any) -> None:
    """List issues."""
    filtered = set_fields(request := ListIssuesRequest(), ISSUES.filters, given)
    empty = "No issues match." if filtered else f"There are no issues. {ISSUES.when_empty}"
    method = _list_unmerged if request.filter.unmerged else client().issues.ListIssues
    show_list(method, request, limit, lambda found: views.rows(found, ISSUES.columns), empty)


def _list_unmerged(request: ListIssuesRequest) -> ListIssuesResponse:
    """The store knows only of the merges that were recorded, so the clones at hand are asked too."""
    answer = client().issues.ListIssues(request)
    left = [each for each in answer.issues if not all(map(has_landed, branches.unmerged(each)))]
    return ListIssuesResponse(issues=left, next_page_token=answer.next_page_token)


@issue.command()
@each_issue
def get(key: str) -> None:
    """Show an issue."""
    if not views.printed_json(record := get_issue(key)):
        _show(record)


@issue.command(params=ISSUES.update_options())
@each_issue
def update(key: str, **given: Any) -> None:
    """Change an issue. An empty value clears a field."""
    ISSUES.update(key, **given)


@issue.command()
@each_issue
@click.argument("agent")
def assign(key: str, agent: str) -> None:
    """Give an issue to an agent. The former assignee's tasks are cancelled."""
    _report(ISSUES.call("Assign", key, agent=agent), "Assigned")


@issue.command()
@each_issue
@click.argument("body", metavar="TEXT", type=read_text)
@note_option
@click.option("--follow-up", is_flag=True, help="Wake the assignee even if the issue is completed.")
def comment(key: str, body: str, note: bool, follow_up: bool) -> None:
    """Comment on an issue. It wakes the agents that it mentions with @name, or else the assignee.

    At a terminal, a comment on a completed issue is a note, unless you pass --follow-up.
    """
    if note and follow_up:
        raise click.UsageError("Pass --note or --follow-up, not both.")
    is_thanks = not (note or follow_up) and at_terminal() and get_issue(key).status == ISSUE_STATUS_COMPLETED
    report_posted(post(body, note or is_thanks, issue=key))
    if is_thanks:
        terminal.remark("The issue is completed, so this is a note. With --follow-up, it wakes the assignee.")


@issue.command("continue")
@each_issue
@click.option(
    "--task", default="", metavar="TASK", help="The task to go on from; by default the one that stopped."
)
@click.option(
    "--raise-cap", is_flag=True, help="Raise a cap of the issue's that was reached to twice what is spent."
)
def continue_(key: str, task: str, raise_cap: bool) -> int:
    """Go on with work that failed or was cancelled, in the same session and files."""
    answer = client().issues.ContinueIssue(ContinueIssueRequest(issue=key, task_id=task, raise_cap=raise_cap))
    if raise_cap and answer.issue.HasField("budget"):
        terminal.remark(f"Its caps are now {views.cell(answer.issue, 'budget')}.")
    return _report(answer.issue, "Continued")


@issue.command()
@each_issue
@click.option(
    "--task", default="", metavar="TASK", help="The task to replace; by default the assignee's current one."
)
@click.option("--yes", "-y", is_flag=True, help="Do not ask before setting work aside.")
def rerun(key: str, task: str, yes: bool) -> None:
    """Do a task again, with a fresh session and the files as they were before it."""
    record = get_issue(key)
    if not yes and at_terminal():
        _confirm_rerun(record, task)
    answer = client().issues.RerunIssue(RerunIssueRequest(issue=key, task_id=task))
    if answer.HasField("task"):
        report_queued(answer.task)
    else:
        views.report(answer.task, "The step will run again when its turn comes.")
    if answer.HasField("replaced") and not common("json"):
        terminal.say(f"Set aside: the old session, and {describe(answer.replaced)}. To get the work back:")
        suggest_branch(record.number, answer.replaced)


def _confirm_rerun(record: Issue, typed: str) -> None:
    task = client().tasks.GetTask(GetTaskRequest(task=typed)).task if typed else Task(agent=record.assignee)
    own = (each for each in record.branches if (each.agent, each.node) == (task.agent, task.node))
    at_stake = [describe(each) for each in own if each.state != branches.REPLACED]
    if record.started_tasks and task.agent:
        loses = " and ".join([f"the session of {task.agent}", *at_stake[:1]])
        terminal.say(f"A rerun of issue {record.number} starts afresh, and sets aside {loses}.", stderr=True)
        click.confirm("Rerun it?", abort=True, err=True)


@issue.command()
@each_issue
def start(key: str) -> int:
    """Start an issue's workflow."""
    return _report(ISSUES.call("Start", key), "Started")


@issue.command()
@each_issue
def resume(key: str) -> int:
    """Reset the retry counters of an issue in error, and run its failed steps again."""
    return _report(ISSUES.call("Resume", key), "Resumed")


@issue.command()
@each_issue
@timeout_option
@click.option("--follow", "-f", is_flag=True, help="Show the logs of its tasks meanwhile.")
def wait(key: str, timeout: float | None, follow: bool) -> int:
    """Wait until nothing more will happen without a person. Exits with 1 if the work failed."""
    if follow and not common("json"):
        return conclude(client(), follow_issue(client(), ISSUES.call("Get", key), timeout))
    return conclude(client(), client().wait_for_issue(key, timeout))


@issue.command()
@each_issue
@commit_option
def approve(key: str, commit: str) -> None:
    """Accept the work, and complete the issue."""
    answer = client().issues.ApproveIssue(ApproveIssueRequest(issue=key, commit=commit))
    record, hints = answer.issue, {}
    if branches.unmerged(record):
        hints[Remedy.MERGE_ISSUE.label] = Remedy.MERGE_ISSUE.command(issue=record.number)
    views.report(record, "Approved issue ", (str(record.number), "bold"), ".", then=hints)
    for branch in answer.left_out:
        if common("json"):
            terminal.warn(f"It leaves out {describe(branch)}.")
        else:
            terminal.say(("It leaves out ", "bold yellow"), f"{describe(branch)}.")
            suggest_branch(record.number, branch)


@issue.command("request-changes")
@each_issue
@click.argument("feedback", metavar="TEXT", type=read_text)
@click.option("--step", "nodes", multiple=True, metavar="NODE", help="A step to run again; by default all.")
@commit_option
def request_changes(key: str, **fields: Any) -> None:
    """Send the work back with feedback."""
    _report(
        client().issues.RequestIssueChanges(RequestIssueChangesRequest(issue=key, **fields)).issue,
        "Sent back",
    )


@issue.command()
@each_issue
def cancel(key: str) -> None:
    """Stop an issue's tasks. Their sessions and files are kept."""
    answer = client().issues.CancelIssue(CancelIssueRequest(issue=key))
    record, stopped = answer.issue, views.count(len(answer.task_ids), "task")
    has_stopped = record.status in (ISSUE_STATUS_TODO, ISSUE_STATUS_ERROR)
    hint = {Remedy.CONTINUE_ISSUE.label: Remedy.CONTINUE_ISSUE.command(issue=record.number)}
    sentence = f"Cancelled {stopped} of issue ", (str(record.number), "bold"), "; it ", standing(record), "."
    views.report(record, *sentence, then=hint if has_stopped else None)


@issue.command()
@each_issue
def archive(key: str) -> None:
    """Cancel an issue's tasks, and put it away for good."""
    ISSUES.report(ISSUES.call("Archive", key), "Archived")


for command in COMMANDS:
    issue.add_command(command)


@issue.command()
@click.argument("key", metavar="ISSUE")
@click.option("--stop", is_flag=True, help="Follow it no longer.")
def follow(key: str, stop: bool) -> None:
    """Get an issue's questions, reviews and failures in your inbox too."""
    ISSUES.report(ISSUES.call("Follow", key, stop=stop), "No longer following" if stop else "Following")
