"""`taskyard doctor`."""

import json
import subprocess
from typing import Any

import click
from google.protobuf.json_format import ParseDict

from taskyard.cli import terminal, views
from taskyard.cli.commands.runtimes import RUNTIMES, show_tools
from taskyard.cli.commands.setup import AGENTS
from taskyard.cli.invocation import Command, client, common
from taskyard.cli.serve import command_line
from taskyard.core.capabilities import SANDBOX_REQUIRED
from taskyard.core.errors import TaskyardError
from taskyard.core.remedies import Remedy
from taskyard.v1.agent_pb2 import Agent
from taskyard.v1.common_pb2 import Standing
from taskyard.v1.runtime_pb2 import RUNTIME_STATUS_ONLINE, ProviderInfo, Runtime
from taskyard.v1.status_pb2 import GetStatusRequest
from taskyard.v1.token_pb2 import TOKEN_KIND_RUNTIME, GetCallerRequest, GetCallerResponse


def _check_machine(run_as: str | None) -> tuple[list[ProviderInfo], dict[str, Any], list[str]]:
    """What a runtime started here would find: its tools, whether it can confine them, and its problems."""
    command = command_line("runtime-agent", "--check", *(["--run-as", run_as] if run_as else []))
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    if done.returncode:
        return (
            [],
            {},
            done.stderr.strip().splitlines()[-1:] or ["The check of this machine was killed; try again."],
        )
    found = json.loads(done.stdout)
    return (
        [ParseDict(tool, ProviderInfo()) for tool in found["providers"]],
        found["sandbox"],
        found["problems"],
    )


def _unconfined(runtimes: list[Runtime], agents: list[Agent]) -> list[str]:
    """The names of the agents that may run without a sandbox."""
    if runtimes and all(SANDBOX_REQUIRED in runtime.capabilities for runtime in runtimes):
        return []
    return [agent.name for agent in agents if not agent.sandbox.enabled]


def _show_sandbox(sandbox: dict[str, Any], unconfined: list[str]) -> None:
    terminal.heading("Sandbox")
    if sandbox:
        cannot = f"This machine cannot confine tasks. {sandbox['remedy']}"
        terminal.say("This machine can confine tasks." if sandbox["works"] else cannot)
    if unconfined:
        terminal.say(
            f"Not sandboxed: {', '.join(unconfined)}. Their tools can read all that their runtime's user "
            "can, such as SSH keys and Taskyard's own tokens."
        )
        terminal.suggest(Remedy.CONFINE_AGENT.label, Remedy.CONFINE_AGENT.command(agent=unconfined[0]))


def _other_payers(runtimes: list[Runtime], here: list[ProviderInfo]) -> list[str]:
    """Who pays on online runtimes whose environment differs from this shell's."""
    said = {(tool.name, tool.billing) for tool in here}
    return [
        f"{tool.name} on {runtime.name}: {tool.billing}"
        for runtime in runtimes
        if runtime.status == RUNTIME_STATUS_ONLINE
        for tool in runtime.providers
        if tool.billing and (tool.name, tool.billing) not in said
    ]


def _check_server() -> tuple[GetCallerResponse | None, list[Runtime], list[Agent], list[Standing]]:
    try:
        caller = client().tokens.GetCaller(GetCallerRequest())
        if caller.kind == TOKEN_KIND_RUNTIME:
            return caller, [], [], []
        problems = client().status.GetStatus(GetStatusRequest(limit=1)).problems
        return caller, list(RUNTIMES.every()), list(AGENTS.every()), list(problems)
    except TaskyardError as error:
        return None, [], [], [Standing(message=error.message)]


@click.command(cls=Command)
@click.option("--run-as", metavar="USER", help="Check the tools as a runtime with this option would.")
def doctor(run_as: str | None) -> int:
    """Say which tools were found, and what is wrong with the set-up."""
    tools, sandbox, local_problems = _check_machine(run_as)
    caller, runtimes, agents, problems = _check_server()
    problems += [Standing(message=sentence) for sentence in local_problems]
    unconfined = _unconfined(runtimes, agents)
    if common("json"):
        found = {"providers": tools, "caller": caller, "runtimes": runtimes}
        records = {key: None if value is None else views.as_json(value) for key, value in found.items()}
        records["sandbox"] = sandbox | {"unconfined_agents": unconfined}
        click.echo(json.dumps(records | {"problems": [each.message for each in problems]}, indent=2))
        return int(bool(problems))
    terminal.say(("Tools on this machine", "bold"))
    show_tools(tools)
    if caller:
        terminal.heading("Server")
        terminal.say(
            f"{client().connection.endpoint.address} runs {caller.server_version}. "
            f"You are {caller.name} ({views.cell(caller, 'kind')}) in workspace {caller.workspace}."
        )
    if runtimes:
        terminal.heading("Runtimes")
        views.rows(runtimes, RUNTIMES.columns)
        for sentence in _other_payers(runtimes, tools):
            terminal.say(sentence)
    _show_sandbox(sandbox, unconfined)
    terminal.say()
    for problem in problems:
        views.show_problem(problem)
    if not problems:
        terminal.say(("✓ ", "green"), "Nothing is wrong.")
    return int(bool(problems))
