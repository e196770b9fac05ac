"""Agents."""

from taskyard.core import limits, names, providers, times
from taskyard.core import tasks as task_rules
from taskyard.core.errors import InvalidArgument
from taskyard.core.text import headline
from taskyard.task_store.api import checks
from taskyard.task_store.api.callers import Caller
from taskyard.task_store.api.catalog import Catalog
from taskyard.task_store.api.handlers import rpc
from taskyard.task_store.db.kinds import folded
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.issues import assignee
from taskyard.task_store.tasks import outcomes
from taskyard.v1 import agent_pb2 as pb

_AGENT_BYTES = 256 * limits.KIB  # it travels with every assignment


def _prepare(tx: Tx, agent: pb.Agent) -> None:
    checks.size("agent", agent.ByteSize(), _AGENT_BYTES)
    agent.provider = agent.provider.strip().lower()
    _check_provider(tx, agent)
    if agent.max_concurrent < 0:
        raise InvalidArgument("max_concurrent: it must be 1 or more.")
    for field, variables in (("secrets", agent.secrets), ("env", agent.env)):
        for variable in variables:
            if not names.is_variable(variable) or variable.startswith("TASKYARD_"):
                # Not quoted, since it may be a secret's value typed in the place of its name.
                raise InvalidArgument(
                    f"{field}: give names of variables, like API_KEY, and none of Taskyard's own."
                )
    server_names = [server.name for server in agent.mcp_servers]
    for server in agent.mcp_servers:
        if not names.is_name(server.name) or server_names.count(server.name) > 1:
            raise InvalidArgument(f"mcp_servers: each needs a name of its own; {names.RULE}.")
        if bool(server.command) == bool(server.url):
            raise InvalidArgument(f"mcp_servers: {server.name} needs either a command or a url.")
    checks.budget("task_budget", agent.task_budget)
    checks.budget("daily_budget", agent.daily_budget)
    if agent.task_budget.tasks:
        raise InvalidArgument("task_budget: a cap on tasks belongs in daily_budget.")
    if not 0 <= times.micros(agent.run_timeout) <= limits.RUN_DAYS * times.DAY:
        raise InvalidArgument(f"run_timeout: it must be positive, and at most {limits.RUN_DAYS} days.")


def _check_provider(tx: Tx, agent: pb.Agent) -> None:
    known = {*providers.CODING_TOOLS, *providers.GENERIC}
    if agent.provider not in known:  # a runtime of the team's own making may bring others
        known |= {
            info.name
            for runtime in tx.runtimes.by(workspace_id=agent.workspace_id)
            for info in runtime.providers
        }
    if agent.provider not in known:
        raise InvalidArgument(
            f"provider: {headline(agent.provider)!r} is not one of {', '.join(sorted(known))}.",
            "UNKNOWN_PROVIDER",
        )
    if (agent.provider in providers.GENERIC or agent.command) and not any(agent.command[:1]):
        raise InvalidArgument(f"command: the provider {agent.provider} needs a program to run.")


AGENTS = Catalog(
    "agent",
    lambda tx: tx.agents,
    (
        *(
            "description",
            "provider",
            "model",
            "instructions",
            "command",
            "extra_args",
            "labels",
            "secrets",
            "env",
        ),
        *(
            "mcp_servers",
            "max_concurrent",
            "paused",
            "on_offline",
            "wait_for_quota",
            "task_budget",
            "daily_budget",
        ),
        "run_timeout",
    ),
    _prepare,
)


@rpc
def create_agent(tx: Tx, caller: Caller, request: pb.CreateAgentRequest) -> pb.CreateAgentResponse:
    return pb.CreateAgentResponse(agent=AGENTS.create(tx, caller.workspace_id, request.agent))


@rpc
def get_agent(tx: Tx, caller: Caller, request: pb.GetAgentRequest) -> pb.GetAgentResponse:
    return pb.GetAgentResponse(agent=AGENTS.find(tx, caller.workspace_id, request.agent))


@rpc
def list_agents(tx: Tx, caller: Caller, request: pb.ListAgentsRequest) -> pb.ListAgentsResponse:
    found, token = AGENTS.page(tx, caller.workspace_id, request)
    return pb.ListAgentsResponse(agents=found, next_page_token=token)


@rpc
def update_agent(tx: Tx, caller: Caller, request: pb.UpdateAgentRequest) -> pb.UpdateAgentResponse:
    return pb.UpdateAgentResponse(
        agent=AGENTS.update(tx, caller.workspace_id, request.agent, request.update_mask)
    )


@rpc
def delete_agent(tx: Tx, caller: Caller, request: pb.DeleteAgentRequest) -> pb.DeleteAgentResponse:
    agent, c = AGENTS.find(tx, caller.workspace_id, request.agent), tx.tasks.c
    tx.agents.delete(agent)  # first, so that no workflow gives it another step
    for task in tx.tasks.where(
        c.workspace_id == agent.workspace_id, c.agent == folded(agent.name), c.status.in_(task_rules.OPEN)
    ):
        outcomes.cancel(tx, task, f"The agent {agent.name} was deleted.")
    assignee.agent_deleted(tx, agent)
    return pb.DeleteAgentResponse()
