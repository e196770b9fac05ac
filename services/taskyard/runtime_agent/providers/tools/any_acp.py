"""Any tool that speaks the Agent Client Protocol. The agent names the program."""

from taskyard.runtime_agent.providers.acp import AcpProvider


class AnyAcp(AcpProvider):
    """Runs the agent's `command` as an ACP tool."""

    name = "acp"
