"""What a runtime's owner lets sandboxes have, and what an agent gets of that."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from taskyard.core.hosts import Host
from taskyard.core.text import parse_size
from taskyard.runtime_agent.sandbox.errors import SandboxError
from taskyard.runtime_agent.sandbox.view import Access
from taskyard.v1 import agent_pb2


@dataclass(frozen=True)
class Grant:
    """A path beyond its own folder that a sandbox shows."""

    path: Path  # as the agent names it
    real: Path
    access: Access
    inode: int


@dataclass(frozen=True)
class Consent:
    """The runtime's settings for sandboxes. A limit of 0 is none."""

    required: bool = False
    read: Sequence[str] = ()
    write: Sequence[str] = ()
    hosts: Sequence[Host] = ()
    memory: int = 0
    max_processes: int = 0

    def with_real_paths(self, home: Path) -> "Consent":
        """Follow the links in the allowed paths, once and for all: a task might change them later."""
        read, write = (
            [os.path.realpath(_expanded(path, home)) for path in paths] for paths in (self.read, self.write)
        )
        return replace(self, read=read, write=write)

    def grant(self, asked: str, access: Access, home: Path, private: Sequence[Path]) -> Grant:
        """Check a path that an agent asks for. `private` holds the runtime's own files."""
        path = _expanded(asked, home)
        real = Path(os.path.realpath(path))
        verb = "write" if access == Access.WRITE else "read"
        refusal = f"The sandbox may not {verb} {asked}" + (f", which leads to {real}" if real != path else "")
        allowed = [*self.write, *(self.read if access == Access.READ else ())]
        if not any(real.is_relative_to(top) for top in allowed):
            raise SandboxError(f"{refusal}; start the runtime with --allow-{verb} {real}.")
        for own in map(Path.resolve, private):
            if real.is_relative_to(own) or (access == Access.WRITE and own.is_relative_to(real)):
                raise SandboxError(f"{refusal}: the runtime keeps its own files in {own}.")
        try:
            return Grant(path, real, access, _inode(real))
        except OSError as error:
            raise SandboxError(f"The sandbox cannot show {asked}: {error.strerror}.") from error

    def hosts_for(self, asked: agent_pb2.Sandbox) -> list[Host]:
        """The runtime's hosts and the agent's. A runtime that trusts no agent keeps its network to itself."""
        hosts = [Host.parse_allowed(host) for host in asked.allow_hosts]
        for host in hosts:
            if self.required and host.is_private and host not in self.hosts:
                raise SandboxError(
                    f"The sandbox may not reach {host}, a private address, on a runtime that has "
                    f"--require-sandbox; start the runtime with --allow-host {host}."
                )
        return [*self.hosts, *hosts]

    def memory_for(self, asked: agent_pb2.Sandbox) -> int:
        """The lower of the runtime's and the agent's limit on memory, in bytes."""
        return _lower(self.memory, parse_size(asked.memory or "0"))

    def processes_for(self, asked: agent_pb2.Sandbox) -> int:
        """The lower of the runtime's and the agent's limit on processes."""
        return _lower(self.max_processes, asked.max_processes)


def _lower(*limits: int) -> int:
    return min(filter(None, limits), default=0)


def _expanded(path: str, home: Path) -> Path:
    return home / path[2:] if path == "~" or path.startswith("~/") else Path(path)


def _inode(real: Path) -> int:
    """The inode at a path that has no link in it, even if another task is putting one there just now."""
    # O_PATH needs no right to list a folder. macOS lacks it.
    flags = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW
    folder = os.open("/", flags)
    try:
        for name in real.parent.parts[1:]:
            parent, folder = folder, os.open(name, flags, dir_fd=folder)
            os.close(parent)
        return os.lstat(real.name or ".", dir_fd=folder).st_ino
    finally:
        os.close(folder)
