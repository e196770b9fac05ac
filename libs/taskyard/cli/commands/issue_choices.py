"""The commands that choose which work an issue goes on from: one of several tries, or an earlier task."""

import click

from taskyard.cli import terminal, views
from taskyard.cli.commands.issue_records import report_standing
from taskyard.cli.commands.issue_work import describe, get_issue, issue_argument
from taskyard.cli.following import follow_hint, standing
from taskyard.cli.invocation import Command, client, common
from taskyard.cli.tries import show_tries
from taskyard.core import issues
from taskyard.core.remedies import Remedy
from taskyard.v1 import takeover_pb2 as pb


@click.command(cls=Command)
@issue_argument
@click.option("--diff", "with_patches", is_flag=True, help="Show each try's whole diff too.")
def compare(key: str, with_patches: bool) -> None:
    """Show the checks, changes, cost and time of each agent that tried an issue."""
    show_tries(client(), get_issue(key), with_patches=with_patches)


@click.command(cls=Command)
@issue_argument
@click.argument("agent")
def pick(key: str, agent: str) -> int:
    """Keep one agent's try as an issue's result. The others stay stored."""
    answer = client().takeovers.PickTry(pb.PickTryRequest(issue=key, agent=agent))
    return report_standing(answer.issue, f"Picked the try by {answer.issue.assignee} for")


@click.command(cls=Command)
@issue_argument
@click.option("--to", "task", required=True, metavar="TASK", help="The task, as `issue get` lists it.")
def rewind(key: str, task: str) -> None:
    """Return an issue's files and conversation to the end of an earlier task. Nothing is deleted."""
    answer = client().takeovers.RewindIssue(pb.RewindIssueRequest(issue=key, task_id=task))
    issue, target = answer.issue, views.short(answer.task.input_task_ids[0])
    remedy = Remedy.REQUEST_CHANGES if issue.status == issues.REVIEW_PENDING else Remedy.CONTINUE_ISSUE
    hint = {"Go on from there": remedy.command(issue=issue.number)}
    if issue.status != issues.REVIEW_PENDING and not issue.error_message:  # It is being pushed or merged.
        hint = follow_hint(issue)
    views.report(
        issue,
        *("Rewound issue ", (str(issue.number), "bold"), f" to the end of task {target}; it "),
        *(standing(issue), "."),
        then=hint,
    )
    if not answer.task.session_id:
        terminal.warn("No conversation was stored with that task, so the agent will begin a fresh one.")
    if answer.HasField("replaced") and not common("json"):
        terminal.say(f"Set aside: {describe(answer.replaced)}.")
        undo = Remedy.UNDO_REWIND
        terminal.suggest(
            undo.label, undo.command(issue=issue.number, task=views.short(answer.replaced.work.task_id))
        )


COMMANDS = (compare, pick, rewind)
