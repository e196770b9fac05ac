"""The commands with which a person takes an issue over, and hands it back."""

from pathlib import Path

import click

from taskyard.cli import terminal, views
from taskyard.cli.commands.issue_work import get_issue, issue_argument, repo_option
from taskyard.cli.following import follow_hint
from taskyard.cli.git import repository_root
from taskyard.cli.handing import returning, taking
from taskyard.cli.handing.conversation import Conversation
from taskyard.cli.invocation import Command, client, common, read_text, read_word
from taskyard.core.errors import FailedPrecondition
from taskyard.core.remedies import Remedy
from taskyard.v1.issue_pb2 import TakeIssueBranchRequest
from taskyard.v1.takeover_pb2 import HandBackIssueRequest


@click.command(cls=Command)
@issue_argument
@click.argument("arguments", metavar="[-- TOOL_ARGUMENTS]", nargs=-1, type=read_word)
@click.option(
    "--open", "opens", is_flag=True, help="Open your own copy of the tool on the same conversation."
)
@click.option("--branch", metavar="NAME", help="What to call the branch here.")
@repo_option
@click.option(
    "--task", metavar="TASK", help="Instead, bring the branch of this task into the issue's result."
)
def take(
    key: str, arguments: tuple[str, ...], opens: bool, branch: str | None, repo: str | None, task: str | None
) -> int:
    """Take an issue over in this clone: its agents are held off, and you get its files as they are now."""
    if task is not None:
        if opens or branch or repo or arguments:
            raise click.UsageError("--task takes a branch into the result, and goes with no other option.")
        return _take_branch(key, task)
    if arguments and not opens:
        raise click.UsageError("Take one issue at a time. Arguments for the tool need --open.")
    clone = repository_root(Path.cwd())
    issue, taken = taking.take(client(), get_issue(key), clone, repo, branch)
    views.report(
        issue,
        *("You hold issue ", (str(issue.number), "bold"), "; its files are on the branch "),
        *((taken.branch, "bold"), "."),
        then={Remedy.HAND_BACK.label: Remedy.HAND_BACK.command(issue=issue.number)},
    )
    if not opens:
        return 0
    conversation = Conversation(clone, taking.taken_work(client(), issue).session)
    if not taken.has_session:
        conversation.bring(client(), taken)
        taken.write(clone, issue)
    code = conversation.open(arguments)
    terminal.remark(f"You still hold the issue; `{Remedy.HAND_BACK.command(issue=issue.number)}` returns it.")
    return int(bool(code))


def _take_branch(key: str, task: str) -> int:
    issue = client().issues.TakeIssueBranch(TakeIssueBranchRequest(issue=key, task_id=task)).issue
    hint = follow_hint(issue)
    views.report(issue, "The branch is being taken into issue ", (str(issue.number), "bold"), ".", then=hint)
    return 0


@click.command("hand-back", cls=Command)
@issue_argument
@click.argument("note", metavar="[TEXT]", type=read_text, default="")
@click.option("--no-changes", is_flag=True, help="Return nothing but the note. This works from anywhere.")
def hand_back(key: str, note: str, no_changes: bool) -> None:
    """Return an issue to its agent, with your commits, your uncommitted files and the conversation."""
    issue = get_issue(key)
    if not issue.HasField("takeover"):
        raise FailedPrecondition(f"Nobody holds issue {issue.number}.", "NOT_TAKEN_OVER")
    carried: list[terminal.Part] = ["no changes"]
    if no_changes:
        answer = client().takeovers.HandBackIssue(HandBackIssueRequest(issue=issue.id, note=note))
    else:
        returned = returning.hand_back(client(), issue, repository_root(Path.cwd()), note)
        answer = returned.answer
        carried = [views.changes(returned.changes), ", and the longer conversation" * returned.has_turns]
    hint = follow_hint(issue) if answer.HasField("task") else None
    views.report(
        answer.issue, "Handed issue ", (str(issue.number), "bold"), " back: ", *carried, ".", then=hint
    )
    if not (answer.HasField("task") or common("json")):
        terminal.remark("No agent runs, since there was nothing to tell it.")


COMMANDS = (take, hand_back)
