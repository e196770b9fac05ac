"""The rules for an agent's `sandbox` field."""

from taskyard.core.errors import InvalidArgument
from taskyard.core.hosts import Host
from taskyard.core.limits import MIB
from taskyard.core.text import format_size, headline, parse_size
from taskyard.v1.agent_pb2 import Sandbox

LONGEST_LIST = 200
_PATH_CHARACTERS = 1024
# No tool can even start with less.
_LEAST_MEMORY = 16 * MIB
_FEWEST_PROCESSES = 8


def prepare(sandbox: Sandbox) -> None:
    """Bring the hosts into one spelling, or raise InvalidArgument and name what is wrong."""
    for field in ("read", "write", "allow_hosts"):
        if len(getattr(sandbox, field)) > LONGEST_LIST:
            raise InvalidArgument(f"sandbox.{field}: it may have at most {LONGEST_LIST} entries.")
    for field in ("read", "write"):
        for path in getattr(sandbox, field):
            if not is_full_path(path):
                raise InvalidArgument(
                    f"sandbox.{field}: {headline(path, 80)!r} must start with / or ~/, and have no `..`."
                )
    try:
        hosts = [str(Host.parse_allowed(host)) for host in sandbox.allow_hosts]
    except ValueError as error:
        raise InvalidArgument(f"sandbox.allow_hosts: {error}.") from error
    if hosts:  # an assignment would give the agent a `sandbox` field that it did not have
        sandbox.allow_hosts[:] = dict.fromkeys(hosts)
    try:
        if sandbox.memory and parse_size(sandbox.memory) < _LEAST_MEMORY:
            raise ValueError(f"it must be at least {format_size(_LEAST_MEMORY)}; write it like 4GiB")
    except ValueError as error:
        raise InvalidArgument(f"sandbox.memory: {error}.") from error
    if sandbox.max_processes and sandbox.max_processes < _FEWEST_PROCESSES:
        raise InvalidArgument(f"sandbox.max_processes: it must be at least {_FEWEST_PROCESSES}.")


def is_full_path(path: str) -> bool:
    """Whether a path starts at the root or the home folder, and never steps back."""
    is_plain = len(path) <= _PATH_CHARACTERS and path.isprintable() and ".." not in path.split("/")
    return is_plain and (path == "~" or path.startswith(("/", "~/")))
