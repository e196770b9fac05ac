"""The steps of an issue that a workflow drives."""

from typing import Any

import click

from taskyard.cli import graph, terminal, views
from taskyard.cli.commands.issue_review import commit_option
from taskyard.cli.commands.issue_work import issue_argument
from taskyard.cli.commands.tasks import log_options, show_log
from taskyard.cli.diffs import show_diff, stat_option
from taskyard.cli.following import steps_of
from taskyard.cli.invocation import Group, client, read_text
from taskyard.core.errors import FailedPrecondition
from taskyard.core.remedies import Remedy
from taskyard.v1 import step_pb2
from taskyard.v1.step_pb2 import CancelStepRequest, GetStepRequest, RetryStepRequest, ReviewStepRequest, Step

step = Group("step", help="Show, review and retry the steps of a workflow.")


def _step_arguments(command: Any) -> Any:
    return issue_argument(click.argument("node")(command))


def _get(key: str, node: str) -> Step:
    return client().steps.GetStep(GetStepRequest(issue=key, node=node)).step


def _latest_task(key: str, node: str) -> str:
    if task_id := _get(key, node).task_id:
        return task_id
    raise FailedPrecondition(f"Step {node} has not started; see `taskyard step list {key}`.")


def _report(record: Step, done: str) -> None:
    views.report(
        record, f"{done} step ", (record.node, "bold"), "; it is ", views.cell(record, "status"), "."
    )


@step.command("list")
@issue_argument
def list_steps(key: str) -> None:
    """Draw an issue's steps as a graph."""
    if views.printed_json(steps := steps_of(client(), key)):
        return
    if steps:
        terminal.say(graph.draw_steps(steps))
    else:
        terminal.remark(f"Issue {key} has no steps. They are made when its workflow starts.")


@step.command()
@_step_arguments
def get(key: str, node: str) -> None:
    """Show a step."""
    if not views.printed_json(found := _get(key, node)):
        views.page(found, hidden=["issue_id", "position"])


@step.command()
@_step_arguments
@log_options
def logs(key: str, node: str, **how: Any) -> None:
    """Show the log of a step's latest task."""
    show_log(_latest_task(key, node), **how)


@step.command()
@_step_arguments
@stat_option
def diff(key: str, node: str, stat: bool) -> None:
    """Show what a step's latest task changed."""
    show_diff(*client().diff(task=_latest_task(key, node)), total=False, stat=stat)


@step.command()
@_step_arguments
@click.argument("reasons", metavar="[TEXT]", type=read_text, default="")
@commit_option
def approve(key: str, **fields: Any) -> None:
    """Approve a step that waits for review."""
    request = ReviewStepRequest(issue=key, decision=step_pb2.DECISION_APPROVE, **fields)
    _report(client().steps.ReviewStep(request).step, "Approved")


@step.command()
@_step_arguments
@click.argument("reasons", metavar="TEXT", type=read_text)
@commit_option
def reject(key: str, **fields: Any) -> None:
    """Send a step back, with the reasons."""
    request = ReviewStepRequest(issue=key, decision=step_pb2.DECISION_REJECT, **fields)
    _report(client().steps.ReviewStep(request).step, "Rejected")


@step.command()
@_step_arguments
def retry(key: str, node: str) -> None:
    """Run a failed or cancelled step again, at once."""
    _report(client().steps.RetryStep(RetryStepRequest(issue=key, node=node)).step, "Retried")


@step.command()
@_step_arguments
def cancel(key: str, node: str) -> None:
    """Cancel a step, which pauses the issue in error."""
    cancelled = client().steps.CancelStep(CancelStepRequest(issue=key, node=node)).step
    views.report(
        cancelled,
        "Cancelled step ",
        (cancelled.node, "bold"),
        ".",
        then={"Go on": Remedy.RESUME_ISSUE.command(issue=key)},
    )
