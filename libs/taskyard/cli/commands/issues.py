"""The `issue` group, with its commands that file, find and edit issues. Other modules add the rest."""

from pathlib import Path
from typing import Any

import click

from taskyard.cli import views
from taskyard.cli.commands import (
    issue_actions,
    issue_choices,
    issue_import,
    issue_review,
    issue_takeover,
    issue_work,
)
from taskyard.cli.commands.attachments import attach_option, upload
from taskyard.cli.commands.issue_records import ISSUES, NEW_ISSUE, report_standing
from taskyard.cli.commands.issue_work import get_issue
from taskyard.cli.flags import options, set_fields
from taskyard.cli.invocation import client, read_text
from taskyard.cli.merging import has_landed
from taskyard.cli.resources import limit_option, show_list
from taskyard.cli.several import each_issue
from taskyard.core import branches
from taskyard.v1.issue_pb2 import (
    CreateIssueRequest,
    Issue,
    ListIssuesRequest,
    ListIssuesResponse,
)

issue = ISSUES.group("issue", "File, steer and review issues.", "")


@issue.command(params=options(Issue, NEW_ISSUE))
@click.argument("title", type=read_text)
@click.option("--start", is_flag=True, help="Start its workflow at once.")
@attach_option
def create(title: str, start: bool, attach: tuple[Path, ...], **given: Any) -> int:
    """File an issue."""
    set_fields(wanted := Issue(title=title.strip()), NEW_ISSUE, given)
    answer = client().issues.CreateIssue(
        CreateIssueRequest(issue=wanted, start=start, attachment_ids=upload(attach))
    )
    if not answer.existed:
        return report_standing(answer.issue, "Created")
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
        ISSUES.show(record)


@issue.command(params=ISSUES.update_options())
@each_issue
def update(key: str, **given: Any) -> None:
    """Change an issue. An empty value clears a field."""
    ISSUES.update(key, **given)


@issue.command()
@click.argument("key", metavar="ISSUE")
@click.option("--stop", is_flag=True, help="Follow it no longer.")
def follow(key: str, stop: bool) -> None:
    """Get an issue's questions, reviews and failures in your inbox too."""
    ISSUES.report(ISSUES.call("Follow", key, stop=stop), "No longer following" if stop else "Following")


for module in (issue_actions, issue_choices, issue_import, issue_review, issue_takeover, issue_work):
    for command in module.COMMANDS:
        issue.add_command(command)
