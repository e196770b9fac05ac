"""Moving an agent's session to the user's own copy of its tool, and back."""

import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from taskyard.checkpoints import sessions
from taskyard.checkpoints.layouts import Site, is_plain_name
from taskyard.checkpoints.tool_layouts import LAYOUTS
from taskyard.cli import terminal
from taskyard.cli.handing.record import Taken, own_folder
from taskyard.client import Client
from taskyard.core.errors import FailedPrecondition
from taskyard.v1.work_pb2 import Checkpoint


class Conversation:
    """The session in a checkpoint, as the user's tool keeps it for one clone."""

    def __init__(self, clone: Path, checkpoint: Checkpoint) -> None:
        """Raises FailedPrecondition if there is no session that a person's own tool can open."""
        if not is_plain_name(checkpoint.session_id):
            raise FailedPrecondition("No conversation is stored for it, so you have only its files.")
        if checkpoint.provider not in LAYOUTS:
            raise FailedPrecondition(
                f"A conversation of {checkpoint.provider} cannot be opened here, so you have only its files. "
                f"Those of {', '.join(LAYOUTS)} can."
            )
        self._checkpoint, self._id, self._layout = (
            checkpoint,
            checkpoint.session_id,
            LAYOUTS[checkpoint.provider],
        )
        self._site = Site(clone, Path.home(), os.environ, lambda path: path.open("rb"), _create)

    def bring(self, client: Client, taken: Taken) -> None:
        """Put the session where the user's tool looks for it. A copy with turns of their own is kept."""
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as archive:
            stored = self._files(Path(folder, "stored"))
            client.download(self._checkpoint.id, sessions.PART, archive)
            stored.unpack(archive)
            own = self.export(Path(folder, "own"))
            if own and own.digest() not in (stored.digest(), taken.session_digest):
                own.pack(kept := own_folder(self._site.cwd) / f"conversation-{own.digest()[:12]}.zip")
                terminal.remark(f"You had another copy of this conversation; it is kept as {kept}.")
            self._layout.import_from(self._site, self._id, stored.path)
            imported = self.export(Path(folder, "imported"))
            taken.has_session, taken.session_digest = True, imported.digest() if imported else ""

    def open(self, arguments: Sequence[str]) -> int:
        """Run the user's tool on the session until they leave it, and return its exit code."""
        command = [*self._layout.open_command(self._site, self._id), *arguments]
        try:
            with subprocess.Popen(command, cwd=self._site.cwd) as tool:
                return _wait_through_interrupts(tool)
        except FileNotFoundError as error:
            raise FailedPrecondition(
                f"{command[0]} is not installed here; install it, and run this again."
            ) from error

    def export(self, folder: Path) -> sessions.SessionFiles | None:
        """Copy the session from the user's tool into a folder, if the tool has it."""
        return self._files(folder) if self._layout.export_to(self._site, self._id, folder) else None

    def _files(self, folder: Path) -> sessions.SessionFiles:
        return sessions.SessionFiles(self._checkpoint.provider, self._id, folder)


def _create(path: Path) -> BinaryIO:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(mode=0o600)
    return path.open("wb")


def _wait_through_interrupts(tool: "subprocess.Popen[bytes]") -> int:
    """Ctrl-C reaches both programs, and it is for the tool to decide what that means."""
    while True:
        try:
            return tool.wait()
        except KeyboardInterrupt:
            continue
