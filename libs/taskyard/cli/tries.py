"""Showing an issue's tries side by side."""

from rich.text import Text

from taskyard.cli import terminal, views
from taskyard.cli.diffs import show_diff
from taskyard.cli.invocation import common
from taskyard.client import Client
from taskyard.core import budgets, issues
from taskyard.core.remedies import Remedy
from taskyard.core.text import headline
from taskyard.v1.issue_pb2 import Issue
from taskyard.v1.takeover_pb2 import CompareTriesRequest, Try


def _check(found: Try) -> terminal.Part:
    if not found.HasField("check_result"):
        return ""
    if found.check_result.commit != found.work.commit:
        return "outdated", "dim"
    return ("passed", "green") if found.check_result.passed else ("failed", "red")


_COLUMNS: views.Columns = {
    "agent": lambda found: (f"{found.agent} (picked)", "bold") if found.picked else found.agent,
    "task": lambda found: views.short(found.task_id),
    "status": "status",
    "check": _check,
    "changes": lambda found: Text("; ").join(
        views.changes(each.total_changes) for each in found.work.repositories
    ),
    "tokens": lambda found: f"{budgets.tokens(found.usage):,}",
    "cost": lambda found: views.cost(found.usage),
    "time": lambda found: views.span(found.usage.run_time.ToMilliseconds() / 1000),
    "answer": lambda found: headline(found.summary, 200),
}


def show_tries(client: Client, issue: Issue, *, with_patches: bool = False) -> None:
    """Print a row for each try, and then each one's changed files or its whole patch."""
    found = client.takeovers.CompareTries(CompareTriesRequest(issue=issue.id)).tries
    changed = [each for each in found if each.work.checkpoint_id and issues.adds_to_base(each.work)]
    patches = {
        each.agent: client.diff(task=each.work.task_id, total=True)[1] for each in changed if with_patches
    }
    if common("json"):
        texts = {agent: {"patch": patch.decode(errors="replace")} for agent, patch in patches.items()}
        views.print_json([views.as_json(each) | texts.get(each.agent, {}) for each in found])
        return
    views.rows(found, _COLUMNS)
    for each in changed:
        terminal.heading(each.agent)
        show_diff(each.work, patches.get(each.agent, b""), total=True, stat=not with_patches)
    if len({tuple(share.base_commit for share in each.work.repositories) for each in changed}) > 1:
        terminal.warn("The tries build on different commits, because the base branch has moved.")
    if issues.awaits_pick(issue):
        terminal.suggest(Remedy.PICK_TRY.label, Remedy.PICK_TRY.command(issue=issue.number))
