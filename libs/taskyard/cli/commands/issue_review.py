"""The commands that give a verdict on an issue's work."""

from typing import Any

import click

from taskyard.cli import terminal, views
from taskyard.cli.commands.issue_records import report_standing
from taskyard.cli.commands.issue_work import describe, suggest_branch
from taskyard.cli.invocation import Command, client, common, read_text
from taskyard.cli.several import each_issue
from taskyard.core import branches
from taskyard.core.remedies import Remedy
from taskyard.v1.issue_pb2 import (
    ApproveIssueRequest,
    RequestIssueChangesRequest,
)

commit_option = click.option(
    "--commit",
    default="",
    metavar="SHA",
    help="The commit that you reviewed; refused if the work has moved on.",
)


@click.command(cls=Command)
@each_issue
@commit_option
def approve(key: str, commit: str) -> None:
    """Accept the work, and complete the issue."""
    answer = client().issues.ApproveIssue(ApproveIssueRequest(issue=key, commit=commit))
    record, hints = answer.issue, {}
    if branches.open_pull_request(record):
        hints["See what its pull request waits for"] = f"taskyard issue get {record.number}"
    elif branches.unmerged(record):
        hints[Remedy.MERGE_ISSUE.label] = Remedy.MERGE_ISSUE.command(issue=record.number)
    views.report(record, "Approved issue ", (str(record.number), "bold"), ".", then=hints)
    for branch in answer.left_out:
        if common("json"):
            terminal.warn(f"It leaves out {describe(branch)}.")
        else:
            terminal.say(("It leaves out ", "bold yellow"), f"{describe(branch)}.")
            suggest_branch(record.number, branch)


@click.command("request-changes", cls=Command)
@each_issue
@click.argument("feedback", metavar="TEXT", type=read_text)
@click.option("--step", "nodes", multiple=True, metavar="NODE", help="A step to run again; by default all.")
@commit_option
def request_changes(key: str, **fields: Any) -> None:
    """Send the work back with feedback."""
    report_standing(
        client().issues.RequestIssueChanges(RequestIssueChangesRequest(issue=key, **fields)).issue,
        "Sent back",
    )


COMMANDS = (approve, request_changes)
