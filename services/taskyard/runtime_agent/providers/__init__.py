"""The coding tools: how to find each, run it, read what it prints and move its sessions."""

from collections.abc import Mapping

from taskyard.runtime_agent.providers.base import Answer, Failure, Host, Job, Process, Provider, Result
from taskyard.v1.runtime_pb2 import ProviderInfo

__all__ = [
    "PROVIDERS",
    "Answer",
    "Failure",
    "Host",
    "Job",
    "Process",
    "Provider",
    "Result",
    "detect",
    "run",
]

PROVIDERS: dict[str, Provider] = {}


async def detect(env: Mapping[str, str], user: str | None = None) -> list[ProviderInfo]:
    """Look for every tool on the PATH of `env`, as `user` or else as ourselves."""
    raise NotImplementedError


async def run(job: Job, host: Host) -> Result:
    """Run the job's tool to its end. Cancel the call to stop it."""
    raise NotImplementedError
