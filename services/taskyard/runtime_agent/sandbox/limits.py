"""Limits on a sandbox's memory and processes, by means that need no rights and no set-up."""

import asyncio
import platform
import re
from collections.abc import Callable, Iterable
from contextlib import suppress

import psutil

from taskyard.runtime_agent.sandbox.isolation import HAS_NAMESPACES
from taskyard.runtime_agent.system.account import Account

_LOOK_SECONDS = 0.5


def can_limit_processes(account: Account) -> bool:
    """Whether RLIMIT_NPROC counts one sandbox's processes alone. It does since Linux 5.14, but not root's."""
    release = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))
    return HAS_NAMESPACES and release >= (5, 14) and not account.is_root


async def watch_memory(pid: int, limit: int, on_excess: Callable[[], None]) -> None:
    """Kill all that runs in the sandbox of the program `pid`, as soon as it holds more than `limit` bytes."""
    with suppress(psutil.NoSuchProcess):
        top = psutil.Process(pid)
        if HAS_NAMESPACES:  # its parent is the sandbox's first process, which adopts the orphans
            if not (parent := top.parent()):
                return
            top = parent
        while not (processes := await asyncio.to_thread(_over_limit, top, limit)):
            await asyncio.sleep(_LOOK_SECONDS)
        on_excess()
        for process in processes:
            with suppress(psutil.Error):
                process.kill()


def _over_limit(top: psutil.Process, limit: int) -> list[psutil.Process]:
    processes = [top, *top.children(recursive=True)]
    # Resident sizes are quick to read, but count memory that processes share once for each of them.
    is_over = _total(processes, _resident) > limit and _total(processes, _own_share) > limit
    return processes if is_over else []


def _total(processes: Iterable[psutil.Process], size: Callable[[psutil.Process], int]) -> int:
    total = 0
    for process in processes:
        with suppress(psutil.Error):
            total += size(process)
    return total


def _resident(process: psutil.Process) -> int:
    return process.memory_info().rss


def _own_share(process: psutil.Process) -> int:
    try:
        sizes = process.memory_full_info()
    except psutil.AccessDenied:
        return _resident(process)
    return int(getattr(sizes, "pss", sizes.uss))
