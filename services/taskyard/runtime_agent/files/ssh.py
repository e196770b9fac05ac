"""The folder of `--ssh-dir`: the key with which the runtime's git signs in, and the hosts that it trusts."""

import os
import shlex
from pathlib import Path

_KEY, _KNOWN_HOSTS = "key", "known_hosts"


def fault(folder: Path) -> str:
    """What is wrong with the folder, if anything. One with no file is fine: a pod's Secret may be absent."""
    try:
        # Kubernetes keeps names of its own in a mount, which begin with dots.
        if all(path.name.startswith(".") for path in folder.iterdir()):
            return ""
        for name in (_KEY, _KNOWN_HOSTS):
            (folder / name).read_bytes()
    except OSError as error:
        return (
            f"cannot read {error.filename} ({error.strerror}); "
            f"it takes a folder with the files `{_KEY}` and `{_KNOWN_HOSTS}`"
        )
    return ""


def git_variables(folder: Path | None) -> dict[str, str]:
    """What makes git use that key and those hosts, and none of the user's. Empty without a key."""
    if not folder or not (folder / _KEY).exists():
        return {}
    options = {
        "IdentityFile": _quoted(folder / _KEY),
        "IdentitiesOnly": "yes",
        "UserKnownHostsFile": _quoted(folder / _KNOWN_HOSTS),
        "GlobalKnownHostsFile": os.devnull,
        "StrictHostKeyChecking": "yes",
        "UpdateHostKeys": "no",
        "BatchMode": "yes",
    }
    argv = ["ssh", "-F", os.devnull, *(f"-o{name}={value}" for name, value in options.items())]
    return {"GIT_SSH_COMMAND": shlex.join(argv), "GIT_SSH_VARIANT": "ssh"}


def _quoted(path: Path) -> str:
    """SSH splits an option at spaces, and expands what follows a percent sign."""
    return '"' + str(path).replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'
