"""Finds out which tools this machine can run."""

import asyncio
import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from taskyard.core.limits import KIB
from taskyard.core.text import headline
from taskyard.runtime_agent.providers.data import clean
from taskyard.runtime_agent.providers.provider import Provider
from taskyard.runtime_agent.providers.tools import PROVIDERS
from taskyard.runtime_agent.system.account import Account
from taskyard.v1 import runtime_pb2 as runtime

_VERSION = re.compile(r"\d+\.\d+(?:[.+-]\w+)*")


async def detect(
    env: Mapping[str, str], account: Account, patience: float = 10
) -> list[runtime.ProviderInfo]:
    """Look for every tool on the PATH of `env`, as that user, in `patience` seconds."""
    loop = asyncio.get_running_loop()
    with ThreadPoolExecutor(len(PROVIDERS)) as pool:
        looks = (
            loop.run_in_executor(pool, _examine, each, env, account, patience) for each in PROVIDERS.values()
        )
        return list(await asyncio.gather(*looks))


def _examine(
    provider: Provider, env: Mapping[str, str], account: Account, patience: float
) -> runtime.ProviderInfo:
    info = runtime.ProviderInfo(name=provider.name, state=runtime.PROVIDER_STATE_READY)
    if not provider.executable:
        return info
    path = shutil.which(provider.executable, path=env.get("PATH", ""))
    if not path:
        info.state = runtime.PROVIDER_STATE_MISSING
        info.remedy = f"{provider.executable} is not on the PATH. To install it, {provider.install}."
        return info
    try:
        exit_code, printed = _ask_version(path, env, account, patience)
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


def _ask_version(path: str, env: Mapping[str, str], account: Account, patience: float) -> tuple[int, str]:
    """The exit code and the output. A tool that is only slow has not failed: its version stays unknown."""
    with (
        tempfile.TemporaryFile() as stdout,
        tempfile.TemporaryFile() as stderr,
        subprocess.Popen(
            [path, "--version"],
            env=env,
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
            **account.spawn_options,
        ) as process,
    ):
        try:
            exit_code = process.wait(patience)
        except subprocess.TimeoutExpired:
            exit_code = 0
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        printed = b"".join(os.pread(file.fileno(), 4 * KIB, 0) for file in (stdout, stderr))
    return exit_code, clean(printed.decode(errors="replace"))
