"""Agents."""

from collections.abc import Iterable

from taskyard.core import access, hidden_settings, limits, names, providers, sandboxes, times
from taskyard.core.errors import InvalidArgument
from taskyard.core.text import headline
from taskyard.task_store.access import fallbacks, skills
from taskyard.task_store.access.facts import AgentChanged, AgentDeleted
from taskyard.task_store.access.references import used_by
from taskyard.task_store.access.tables import AGENTS
from taskyard.task_store.calls import checks
from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.calls.catalog import Catalog
from taskyard.task_store.calls.handlers import rpc
from taskyard.task_store.db.transaction import Tx
from taskyard.v1 import agent_pb2 as pb


class ExtraProviders:
    """An extension that knows of providers which do not ship with Taskyard."""

    def names(self, tx: Tx, workspace_id: str) -> set[str]:
        """The providers that a workspace's agents may name."""
        raise NotImplementedError


def _prepare(tx: Tx, agent: pb.Agent) -> None:
    checks.size("agent", agent.ByteSize(), limits.AGENT_BYTES)
    agent.provider = agent.provider.strip().lower()
    agent.fallback = agent.fallback.strip()
    _check_provider(tx, agent)
    if agent.max_concurrent < 0:
        raise InvalidArgument("max_concurrent: it must be 1 or more.")
    for field, variables in (("secrets", agent.secrets), ("env", agent.env)):
        for variable in variables:
            if not names.is_variable(variable) or variable.startswith("TASKYARD_"):
                # The name is not quoted, since it may be a secret's value that was typed in its place.
                raise InvalidArgument(
                    f"{field}: give names of variables, like API_KEY, and none of Taskyard's own."
                )
    server_names = [server.name for server in agent.mcp_servers]
    for server in agent.mcp_servers:
        if not names.is_name(server.name) or server_names.count(server.name) > 1:
            raise InvalidArgument(f"mcp_servers: each needs a name of its own; {names.RULE}.")
        if bool(server.command) == bool(server.url):
            raise InvalidArgument(f"mcp_servers: {server.name} needs either a command or a url.")
    sandboxes.prepare(agent.sandbox)
    skills.resolve_names(tx, agent)
    checks.budget("task_budget", agent.task_budget)
    checks.budget("daily_budget", agent.daily_budget)
    if agent.task_budget.tasks:
        raise InvalidArgument("task_budget: a cap on tasks belongs in daily_budget.")
    if not 0 <= times.micros(agent.run_timeout) <= limits.RUN_DAYS * times.DAY:
        raise InvalidArgument(f"run_timeout: it must be positive, and at most {limits.RUN_DAYS} days.")


def _check_provider(tx: Tx, agent: pb.Agent) -> None:
    known = {*providers.CODING_TOOLS, *providers.GENERIC}
    if agent.provider not in known:
        known.update(*(extra.names(tx, agent.workspace_id) for extra in tx.extensions(ExtraProviders)))
    if agent.provider not in known:
        raise InvalidArgument(
            f"provider: {headline(agent.provider)!r} is not one of {', '.join(sorted(known))}.",
            "UNKNOWN_PROVIDER",
        )
    if (agent.provider in providers.GENERIC or agent.command) and not any(agent.command[:1]):
        raise InvalidArgument(f"command: the provider {agent.provider} needs a program to run.")


_CHANGEABLE = """
    description provider model instructions command extra_args labels secrets env mcp_servers skills
    no_taskyard_mcp max_concurrent paused on_offline wait_for_quota task_budget daily_budget
    run_timeout sandbox fallback
"""
CATALOG = Catalog(
    AGENTS, tuple(_CHANGEABLE.split()), _prepare, changed=AgentChanged, carry_over=hidden_settings.restore
)


def _hide_secrets(caller: Caller, agents: Iterable[pb.Agent]) -> None:
    """Whoever may change an agent could have it print its settings, so only the others are kept from them."""
    if not access.may_call(caller.kind, "UpdateAgent"):
        for agent in agents:
            hidden_settings.hide(agent)


@rpc
def create_agent(tx: Tx, caller: Caller, request: pb.CreateAgentRequest) -> pb.CreateAgentResponse:
    """Store a new agent."""
    fallbacks.check(tx, agent := CATALOG.create(tx, caller.workspace_id, request.agent))
    return pb.CreateAgentResponse(agent=agent)


@rpc
def get_agent(tx: Tx, caller: Caller, request: pb.GetAgentRequest) -> pb.GetAgentResponse:
    """Give one agent."""
    agent = CATALOG.find(tx, caller.workspace_id, request.agent)
    response = pb.GetAgentResponse(agent=agent, used_by=used_by(tx, caller.workspace_id, "agent", agent.name))
    _hide_secrets(caller, [response.agent])
    return response


@rpc
def list_agents(tx: Tx, caller: Caller, request: pb.ListAgentsRequest) -> pb.ListAgentsResponse:
    """Give a page of agents, oldest first."""
    found, token = CATALOG.page(tx, caller.workspace_id, request)
    response = pb.ListAgentsResponse(agents=found, next_page_token=token)
    _hide_secrets(caller, response.agents)
    return response


@rpc
def update_agent(tx: Tx, caller: Caller, request: pb.UpdateAgentRequest) -> pb.UpdateAgentResponse:
    """Change an agent's settings. Its running attempts keep those that they were given."""
    fallbacks.check(tx, agent := CATALOG.update(tx, caller.workspace_id, request.agent, request.update_mask))
    return pb.UpdateAgentResponse(agent=agent)


@rpc
def delete_agent(tx: Tx, caller: Caller, request: pb.DeleteAgentRequest) -> pb.DeleteAgentResponse:
    """Delete an agent, which cancels its unfinished tasks."""
    agent = CATALOG.find(tx, caller.workspace_id, request.agent)
    users = used_by(tx, caller.workspace_id, "agent", agent.name)
    tx[AGENTS].delete(agent)
    tx.announce(AgentDeleted(agent))
    return pb.DeleteAgentResponse(used_by=users)
