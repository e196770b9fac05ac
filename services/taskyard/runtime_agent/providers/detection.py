"""Finds out which tools this machine can run."""

import asyncio
import re
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from taskyard.core import capabilities
from taskyard.core.limits import KIB
from taskyard.core.text import headline
from taskyard.rpc.concurrency import together
from taskyard.runtime_agent.providers.data import clean
from taskyard.runtime_agent.providers.provider import Provider
from taskyard.runtime_agent.providers.tools import PROVIDERS
from taskyard.runtime_agent.system.account import Account
from taskyard.runtime_agent.system.process import Overdue
from taskyard.runtime_agent.system.processes import Processes
from taskyard.v1 import runtime_pb2 as runtime

_VERSION = re.compile(r"\d+\.\d+(?:[.+-]\w+)*")


async def detect(
    env: Mapping[str, str], account: Account, patience: float = 10
) -> list[runtime.ProviderInfo]:
    """Look for every tool on the PATH of `env`, as that user, in `patience` seconds."""
    return await together(*(_examine(each, env, account, patience) for each in PROVIDERS.values()))


async def _examine(
    provider: Provider, env: Mapping[str, str], account: Account, patience: float
) -> runtime.ProviderInfo:
    info = runtime.ProviderInfo(name=provider.name, state=runtime.PROVIDER_STATE_READY)
    if provider.takes_messages:
        info.capabilities.append(capabilities.STEER)
    if not provider.executable:
        return info
    path = shutil.which(provider.executable, path=env.get("PATH", ""))
    if not path:
        info.state = runtime.PROVIDER_STATE_MISSING
        info.remedy = f"{provider.executable} is not on the PATH. To install it, {provider.install}."
        return info
    try:
        exit_code, printed = await _ask_version(path, env, account, patience)
    except OSError as error:
        exit_code, printed = 1, error.strerror or ""
    if exit_code:
        info.remedy = (
            f"`{path} --version` failed: {headline(printed, 200)}. Repair it, or {provider.install}."
        )
    elif version := _VERSION.search(printed):
        info.version = version[0][:100]
    if not provider.runs_as_root and account.is_root:
        info.remedy = (
            f"{provider.executable} will not skip approvals as root. "
            "Start the runtime as an ordinary user, or with --run-as USER."
        )
    if info.remedy:
        info.state = runtime.PROVIDER_STATE_UNUSABLE
    return info


async def _ask_version(
    path: str, env: Mapping[str, str], account: Account, patience: float
) -> tuple[int, str]:
    """The exit code and the output. A tool that is only slow has not failed: its version stays unknown."""
    helper = Processes.current().helper(
        [path, "--version"], Path("/"), env, account=account, seconds=patience
    )
    exit_code, printed = 0, []
    with suppress(Overdue):
        async with helper as process:
            process.stdin.close()
            printed = await together(_beginning(process.stdout), _beginning(process.stderr))
            exit_code = await process.wait()
    return exit_code, clean(b"".join(printed).decode(errors="replace"))


async def _beginning(stream: asyncio.StreamReader) -> bytes:
    """Read the stream to its end, and return its first 4 KiB."""
    kept = b""
    while chunk := await stream.read(64 * KIB):
        kept = (kept + chunk)[: 4 * KIB]
    return kept
