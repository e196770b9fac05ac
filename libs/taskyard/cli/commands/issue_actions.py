"""The commands that start, steer and stop the work on an issue."""

from pathlib import Path

import click

from taskyard.cli import terminal, views
from taskyard.cli.commands.attachments import attach_option, upload
from taskyard.cli.commands.comments import note_option, post, report_posted
from taskyard.cli.commands.issue_records import ISSUES, report_standing
from taskyard.cli.commands.issue_work import describe, get_issue, suggest_branch
from taskyard.cli.commands.tasks import report_queued
from taskyard.cli.following import conclude, follow_issue, standing
from taskyard.cli.invocation import Command, at_terminal, client, common, read_text, timeout_option
from taskyard.cli.several import each_issue
from taskyard.core import branches
from taskyard.core.remedies import Remedy
from taskyard.v1.issue_pb2 import (
    ISSUE_STATUS_COMPLETED,
    ISSUE_STATUS_ERROR,
    ISSUE_STATUS_TODO,
    CancelIssueRequest,
    ContinueIssueRequest,
    Issue,
    RerunIssueRequest,
)
from taskyard.v1.task_pb2 import GetTaskRequest, Task


@click.command(cls=Command)
@each_issue
@click.argument("agent")
def assign(key: str, agent: str) -> None:
    """Give an issue to an agent. The former assignee's tasks are cancelled."""
    report_standing(ISSUES.call("Assign", key, agent=agent), "Assigned")


@click.command(cls=Command)
@each_issue
@click.argument("body", metavar="TEXT", type=read_text)
@note_option
@click.option("--follow-up", is_flag=True, help="Wake the assignee even if the issue is completed.")
@click.option(
    "--now", is_flag=True, help="Steer an agent that is at work, and do not wait for its next turn."
)
@attach_option
def comment(key: str, body: str, note: bool, follow_up: bool, now: bool, attach: tuple[Path, ...]) -> None:
    """Comment on an issue. It wakes the agents that it mentions with @name, or else the assignee.

    At a terminal, a comment on a completed issue is a note, unless you pass --follow-up.
    """
    if note and follow_up:
        raise click.UsageError("Pass --note or --follow-up, not both.")
    is_thanks = (
        not (note or follow_up or now) and at_terminal() and get_issue(key).status == ISSUE_STATUS_COMPLETED
    )
    report_posted(post(body, note or is_thanks, issue=key, now=now, attachment_ids=upload(attach)))
    if is_thanks:
        terminal.remark("The issue is completed, so this is a note. With --follow-up, it wakes the assignee.")


@click.command("continue", cls=Command)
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
    return report_standing(answer.issue, "Continued")


@click.command(cls=Command)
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


@click.command(cls=Command)
@each_issue
def start(key: str) -> int:
    """Start an issue's workflow."""
    return report_standing(ISSUES.call("Start", key), "Started")


@click.command(cls=Command)
@each_issue
def resume(key: str) -> int:
    """Reset the retry counters of an issue in error, and run its failed steps again."""
    return report_standing(ISSUES.call("Resume", key), "Resumed")


@click.command(cls=Command)
@each_issue
@timeout_option
@click.option("--follow", "-f", is_flag=True, help="Show the logs of its tasks meanwhile.")
def wait(key: str, timeout: float | None, follow: bool) -> int:
    """Wait until nothing more will happen without a person. Exits with 1 if the work failed."""
    if follow and not common("json"):
        return conclude(client(), follow_issue(client(), ISSUES.call("Get", key), timeout))
    return conclude(client(), client().wait_for_issue(key, timeout))


@click.command(cls=Command)
@each_issue
def cancel(key: str) -> None:
    """Stop an issue's tasks. Their sessions and files are kept."""
    answer = client().issues.CancelIssue(CancelIssueRequest(issue=key))
    record, stopped = answer.issue, views.count(len(answer.task_ids), "task")
    has_stopped = record.status in (ISSUE_STATUS_TODO, ISSUE_STATUS_ERROR)
    hint = {Remedy.CONTINUE_ISSUE.label: Remedy.CONTINUE_ISSUE.command(issue=record.number)}
    sentence = f"Cancelled {stopped} of issue ", (str(record.number), "bold"), "; it ", standing(record), "."
    views.report(record, *sentence, then=hint if has_stopped else None)


@click.command(cls=Command)
@each_issue
def archive(key: str) -> None:
    """Cancel an issue's tasks, and put it away for good."""
    ISSUES.report(ISSUES.call("Archive", key), "Archived")


COMMANDS = (assign, comment, continue_, rerun, start, resume, wait, cancel, archive)
