"""`taskyard run`."""

from pathlib import Path
from typing import Any

import click

from taskyard.cli import terminal, uncommitted
from taskyard.cli.commands.attachments import attach_option, upload
from taskyard.cli.commands.issue_records import ISSUES, SETTINGS, TRIES
from taskyard.cli.commands.runtimes import RUNTIMES
from taskyard.cli.commands.setup import AGENTS
from taskyard.cli.flags import options, set_fields
from taskyard.cli.following import conclude, follow_issue
from taskyard.cli.invocation import Command, client, common, read_text, timeout_option
from taskyard.client.client import WAIT_TIMEOUT
from taskyard.core.errors import DeadlineExceeded, FailedPrecondition, InvalidArgument
from taskyard.core.remedies import Remedy
from taskyard.core.text import headline
from taskyard.v1.issue_pb2 import Issue
from taskyard.v1.runtime_pb2 import PROVIDER_STATE_READY, RUNTIME_STATUS_ONLINE


def _default_agent() -> str:
    """The oldest agent that could start now, or else the oldest."""
    agents = list(AGENTS.every())
    if not agents:
        raise FailedPrecondition(
            "There is no agent yet; see which tools were found with `taskyard doctor`, "
            f"then `{Remedy.CREATE_AGENT.command()}`."
        )
    online = [runtime for runtime in RUNTIMES.every() if runtime.status == RUNTIME_STATUS_ONLINE]
    ready = {
        tool.name for runtime in online for tool in runtime.providers if tool.state == PROVIDER_STATE_READY
    }
    return str(min(agents, key=lambda agent: (agent.paused, agent.provider not in ready)).name)


@click.command(cls=Command, params=options(Issue, (TRIES, *SETTINGS)))
@click.argument("prompt", type=read_text)
@click.option(
    "--agent", metavar="AGENT", help="Who does it; by default the oldest agent whose tool is ready."
)
@click.option(
    "--include-uncommitted",
    is_flag=True,
    help="Start from the files of your clone as they are, not from its last commit.",
)
@attach_option
@timeout_option
def run(
    prompt: str,
    agent: str | None,
    include_uncommitted: bool,
    attach: tuple[Path, ...],
    timeout: float | None,
    **given: Any,
) -> int:
    """File an issue, follow the work on it, and show the result.

    Ctrl-C stops the following, not the work.
    """
    if not prompt.strip():
        raise InvalidArgument("The prompt is empty; say what the agent should do.")
    title = headline(prompt)
    wanted = Issue(title=title, description="" if prompt.strip() == title else prompt)
    if include_uncommitted:
        wanted.repositories.extend(uncommitted.references(client(), given["repositories"]))
        given["repositories"] = ()
    set_fields(wanted, (TRIES, *SETTINGS), given)
    wanted.assignee = agent or ("" if wanted.workflow or wanted.tries else _default_agent())
    issue = ISSUES.call("Create", wanted, start=bool(wanted.workflow), attachment_ids=upload(attach))
    goes_on = f"Issue {issue.number} goes on; follow it with `taskyard issue wait {issue.number} --follow`"
    try:
        if common("json"):
            return conclude(client(), client().wait_for_issue(issue.id, timeout))
        terminal.say(
            (f"Issue {issue.number}: {issue.title}", "bold"),
            (f" ({issue.assignee or issue.workflow or ', '.join(issue.tries)})", "dim"),
        )
        settled = follow_issue(client(), issue, timeout)
    except KeyboardInterrupt:
        terminal.remark(f"\n{goes_on}, or stop it with `{Remedy.CANCEL_ISSUE.command(issue=issue.number)}`.")
        raise
    except DeadlineExceeded as error:
        if error.reason != WAIT_TIMEOUT:
            raise
        raise DeadlineExceeded(f"{error.message} {goes_on}.", WAIT_TIMEOUT) from error
    terminal.say()
    return conclude(client(), settled)
