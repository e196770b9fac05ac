"""Kiro CLI. Never run against the real tool."""

from taskyard.runtime_agent.providers.acp import AcpProvider
from taskyard.runtime_agent.providers.base import Job


class Kiro(AcpProvider):
    """Runs `kiro-cli` over ACP."""

    name = "kiro"
    executable = "kiro-cli"
    install = "follow kiro.dev/docs/cli"
    login_variables = ("KIRO_*",)

    def arguments(self, job: Job) -> list[str]:
        """Choose ACP, and skip approvals."""
        return ["acp", "--trust-all-tools"]
