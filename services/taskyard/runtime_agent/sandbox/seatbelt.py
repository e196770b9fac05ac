"""macOS: the profile with which `sandbox-exec` confines a program. It has never been run on macOS.

macOS has no namespaces. Forbidden files can be seen to exist, and the sandbox shares the machine's loopback,
so it may connect only to the ports that the runtime names.
"""

from collections.abc import Iterable
from pathlib import Path

from taskyard.runtime_agent.sandbox.view import Access, View

PROGRAM = "sandbox-exec"
INSTALL = "Put /usr/bin, which holds sandbox-exec, on the runtime's PATH."

# Of the system's services, only those for users' names, logging and checking certificates are in reach.
# Others would read the Keychain, or start a program outside the sandbox.
_BASE = """\
(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read-metadata pseudo-tty ipc-posix-sem)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.logger")
  (global-name "com.apple.trustd.agent"))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read* file-write* file-ioctl
  (literal "/dev/null") (literal "/dev/zero") (literal "/dev/ptmx") (subpath "/dev/fd"))
(allow system-socket (socket-domain AF_UNIX))
(allow network-bind network-inbound (local ip "localhost:*"))
"""


def arguments(view: View, ports: Iterable[int], socket: Path | None) -> list[str]:
    """What comes between `sandbox-exec` and the program."""
    return ["-p", profile(view, ports, socket)]


def profile(view: View, ports: Iterable[int], socket: Path | None) -> str:
    """The rules, in which a later one outranks an earlier one. `socket` is the launcher's."""
    rules = []
    for path, access in view.changes():
        below = f"(subpath {_quoted(path)})"
        if access == Access.NONE:
            rules.append(f"(deny file-read-data file-read-xattr file-write* {below})")
        elif access == Access.READ:
            rules.append(f"(allow file-read-data file-read-xattr file-map-executable {below})")
        else:
            rules.append(f"(allow file-read-data file-read-xattr file-map-executable file-write* {below})")
            rules.append(f"(allow network-bind network-outbound {below})")  # for its own Unix sockets
            rules.append(f"(deny file-write-unlink (literal {_quoted(path)}))")  # or a link could replace it
    rules += [f'(allow network-outbound (remote ip "localhost:{port}"))' for port in ports]
    if socket:
        rules.append(f"(allow network-outbound (literal {_quoted(str(socket))}))")
    return _BASE + "\n".join(rules) + "\n"


def remedy(complaint: str) -> str:
    """What the machine's owner can do about a `sandbox-exec` that failed with this complaint."""
    return f"sandbox-exec failed ({complaint}). It cannot run inside another sandbox."


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
