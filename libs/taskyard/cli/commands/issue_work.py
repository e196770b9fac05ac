"""The commands on an issue's files: seeing its branches, checking them out and merging."""

import click

from taskyard.cli import terminal, views
from taskyard.cli.checkout import check_out
from taskyard.cli.commands import live_runs
from taskyard.cli.diffs import caveats, show_diff, stat_option
from taskyard.cli.invocation import Command, client
from taskyard.cli.merging import merge_work
from taskyard.cli.several import each_issue
from taskyard.core import branches
from taskyard.core.errors import FailedPrecondition, InvalidArgument
from taskyard.core.remedies import Remedy
from taskyard.v1 import issue_pb2 as pb
from taskyard.v1.task_pb2 import TASK_STATUS_COMPLETED, GetTaskRequest

issue_argument = click.argument("key", metavar="ISSUE")
_task_option = click.option(
    "--task", default="", metavar="TASK", help="The branch of this task, as `issue get` lists it."
)
repo_option = click.option(
    "--repo", metavar="NAME", help="Which of the issue's repositories this is a clone of."
)

_COLUMNS: views.Columns = {
    "task": lambda branch: views.short(branch.work.task_id),
    "state": "state",
    "by": lambda branch: branch.node or branch.agent,
    "work": "work",
    "note": lambda branch: " ".join(caveats(branch)),
}


def get_issue(key: str) -> pb.Issue:
    """The issue with this number or ID, with its branches."""
    return client().issues.GetIssue(pb.GetIssueRequest(issue=key)).issue


def show_branches(issue: pb.Issue) -> None:
    """List an issue's branches, unless it has just a finished result, and say how to reach the others."""
    if all(branch.state == branches.RESULT and not branch.unfinished for branch in issue.branches):
        return
    terminal.heading("Branches")
    views.rows(issue.branches, _COLUMNS)
    if issue.tries:
        terminal.suggest(Remedy.COMPARE_TRIES.label, Remedy.COMPARE_TRIES.command(issue=issue.number))
    for branch in (each for each in issue.branches if each.agent not in issue.tries):
        if branch.state in (branches.SEPARATE, branches.REPLACED):
            suggest_branch(issue.number, branch)


def suggest_branch(number: int, branch: pb.Branch) -> None:
    """Print the commands that show a branch and that bring it into its issue's result."""
    for remedy in (Remedy.SHOW_BRANCH, Remedy.CHECK_OUT_BRANCH if branch.node else Remedy.TAKE_BRANCH):
        terminal.suggest(remedy.label, remedy.command(issue=number, task=views.short(branch.work.task_id)))


def describe(branch: pb.Branch) -> str:
    """A branch in a few words, for the middle of a sentence."""
    names = ", ".join(dict.fromkeys(each.branch for each in branch.work.repositories))
    files = views.count(sum(each.total_changes.files_changed for each in branch.work.repositories), "file")
    return f"the branch {names} by {branch.agent} ({files} changed)"


def _chosen_branch(issue: pb.Issue, typed: str) -> pb.Branch:
    if not typed:
        return branches.require_latest(issue)
    task = client().tasks.GetTask(GetTaskRequest(task=typed)).task
    if task.issue_id != issue.id:
        raise InvalidArgument(f"The task {views.short(task.id)} is not one of issue {issue.number}'s.")
    if not task.HasField("work"):
        raise FailedPrecondition(f"No files have been saved for task {views.short(task.id)}.", "NO_WORK")
    return pb.Branch(
        agent=task.agent,
        work=task.work,
        unfinished=task.status != TASK_STATUS_COMPLETED,
        check_result=task.check_result if task.HasField("check_result") else None,
    )


@click.command(cls=Command)
@each_issue
@_task_option
@stat_option
def diff(key: str, task: str, stat: bool) -> None:
    """Show all that an issue's latest work changed, even if that is unfinished or still running."""
    issue = get_issue(key)
    branch = _chosen_branch(issue, live_runs.newest_work(issue, task) or task)
    show_diff(*client().diff(task=branch.work.task_id, total=True), total=True, stat=stat, branch=branch)
    if not task and len(issue.branches) > 1:
        terminal.remark(f"It has other branches; `taskyard issue get {issue.number}` lists them.")


@click.command(cls=Command)
@issue_argument
@_task_option
@click.option("--branch", "name", metavar="NAME", help="What to call the branch here.")
@repo_option
@click.option("--switch/--no-switch", default=True, help="Whether to switch to the branch.")
def checkout(key: str, task: str, name: str | None, repo: str | None, switch: bool) -> None:
    """Bring an issue's branch from the store into the clone that you are in."""
    issue = get_issue(key)
    if not (task or issue.branches):
        raise FailedPrecondition(
            f"Issue {issue.number} has no work yet; see `taskyard issue get {issue.number}`."
        )
    branch = _chosen_branch(issue, task)
    work, name = check_out(client(), branch.work, repo, name, switch)
    verb, notes = "Switched to" if switch else "Fetched", " ".join([".", *caveats(branch)])
    views.report(work, f"{verb} branch ", (name, "bold"), ": ", views.changes(work.total_changes), notes)


@click.command(cls=Command)
@each_issue
@repo_option
@click.option(
    "--into", metavar="BRANCH", help="Where to merge; by default the branch that the work started from."
)
def merge(key: str, repo: str | None, into: str | None) -> None:
    """Merge an issue's approved commit into the base branch of this clone. Nothing is pushed."""
    issue = get_issue(key)
    if issue.status != pb.ISSUE_STATUS_COMPLETED:
        in_review = issue.status == pb.ISSUE_STATUS_REVIEW_PENDING
        advice = (
            f"; approve it with `{Remedy.APPROVE_ISSUE.command(issue=issue.number)}`" if in_review else ""
        )
        raise FailedPrecondition(
            f"Issue {issue.number} is {views.cell(issue, 'status')}, so it cannot be merged{advice}."
        )
    if not any(each.url and branches.tip(each) != each.base_commit for each in issue.work.repositories):
        raise FailedPrecondition(f"Issue {issue.number} changed no repository, so there is nothing to merge.")
    made, is_new = merge_work(client(), issue, repo, into)
    issue = client().issues.RecordIssueMerge(pb.RecordIssueMergeRequest(issue=issue.id, merge=made)).issue
    outcome = "was merged into" if is_new else "is already in"
    views.report(
        issue,
        f"Issue {issue.number} ({views.short(made.commit)}) {outcome} ",
        (made.base_branch, "bold"),
        ".",
    )
    if rest := [each.name for each in branches.unmerged(issue)]:
        terminal.remark(f"Its work in {', '.join(rest)} is still to be merged, in a clone of each.")


COMMANDS = (diff, checkout, merge)
