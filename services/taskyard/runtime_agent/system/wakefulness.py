"""Keeps a laptop from going to sleep by itself while the runtime has work. Closing its lid still works."""

import shutil
import subprocess
import sys

import structlog

log = structlog.get_logger()

# Each keeps the machine awake while `cat` runs, and `cat` ends with its input, even if we are killed.
_HOLDERS = {
    "darwin": ["caffeinate", "-i", "cat"],
    "linux": ["systemd-inhibit", "--what=idle:sleep", "--who=Taskyard", "--why=An agent is at work", "cat"],
}


class Wakefulness:
    """Holds the system's own lock against idle sleep, where there is one."""

    def __init__(self) -> None:
        command = _HOLDERS.get(sys.platform)
        self._command = command if command and shutil.which(command[0]) else None
        self._holder: subprocess.Popen[bytes] | None = None

    def set(self, awake: bool) -> None:
        """Take the lock or let it go. This does not block, and may be called as often as one likes."""
        holder = self._holder
        if holder and holder.stdin and holder.poll() is not None:
            if not holder.stdin.closed:  # It ended by itself, as on a machine with no login manager.
                log.info("this machine cannot be kept awake", exit_code=holder.returncode)
                self._command = None
            holder.stdin.close()
            holder = self._holder = None
        if awake and not holder and self._command:
            self._holder = subprocess.Popen(
                self._command,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        elif not awake and holder and holder.stdin:
            holder.stdin.close()
