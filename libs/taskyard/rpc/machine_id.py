"""A lasting identity for this machine. A laptop's host name changes with the network that it is on."""

import hmac
import os
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

_ASK_MACOS = ("/usr/sbin/ioreg", "-rd1", "-c", "IOPlatformExpertDevice")


def machine_id() -> str:
    """The same text for every user of this machine, or TASKYARD_MACHINE_ID. Empty if the system has no ID."""
    if chosen := os.environ.get("TASKYARD_MACHINE_ID"):
        return chosen
    # The system's own ID is meant to stay private, so only a value derived from it leaves the machine.
    system_id = _system_id()
    return hmac.digest(system_id.encode(), b"taskyard", "sha256").hex()[:32] if system_id else ""


def _system_id() -> str:
    with suppress(OSError, subprocess.SubprocessError):
        if sys.platform == "darwin":
            listing = subprocess.run(
                _ASK_MACOS, capture_output=True, text=True, timeout=10, check=True
            ).stdout
            return "".join(re.findall(r'"IOPlatformUUID" = "([^"]+)"', listing))
        return "".join(re.findall("^[0-9a-f]{32}$", Path("/etc/machine-id").read_text(), re.M))
    return ""
