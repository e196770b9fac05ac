"""Where the runtime's files lie, and what all that handles them needs.

clones/HASH/    a repository's clone
caches/KEY/     what a set-up command made
lines/ID/       a line of work
tasks/ID        a link to the task's line, by which its work is found when it is an input
outbox/ID/      a checkpoint that the store does not have yet
trash/          what is being removed
"""

import os
import pwd
from pathlib import Path

from taskyard.runtime_agent.files import disk, ssh
from taskyard.runtime_agent.files.clones import Clones
from taskyard.runtime_agent.files.line_folder import LineFolder
from taskyard.runtime_agent.files.programs import Runner, User, own_environment, plain_environment
from taskyard.runtime_agent.files.store import Store
from taskyard.runtime_agent.sandbox import Confiner


class FilesContext:
    """One runtime's folders, clones and store, and the runners for its two users."""

    def __init__(
        self,
        root: Path,
        runtime_id: str,
        store: Store,
        run_as: User,
        confiner: Confiner | None = None,
        ssh_dir: Path | None = None,
    ) -> None:
        self.root = root.resolve()
        self.runtime_id = runtime_id
        self.store = store
        self._confiner = confiner
        self.as_runtime = Runner(None, own_environment(run_as) | ssh.git_variables(ssh_dir))
        self.as_tool = Runner(run_as, plain_environment(run_as))
        self.clones = Clones(self.root / "clones", self.as_runtime, self.as_owner)
        self.caches = self.root / "caches"
        self.lines = self.root / "lines"
        self.tasks = self.root / "tasks"
        self.outbox = self.root / "outbox"
        self.trash = self.root / "trash"

    def create(self) -> None:
        """Make what is missing. Only the runtime and the tools' user get in."""
        self.root.mkdir(exist_ok=True)
        if user := self.as_tool.user:
            os.chown(self.root, -1, user.pw_gid)
        self.root.chmod(0o750 if user else 0o700)
        for folder in (self.clones.path, self.caches, self.lines, self.tasks, self.outbox, self.trash):
            disk.make_folder(folder)

    def as_owner(self, path: Path) -> Runner:
        """Root enters another user's repository as that user, since git does what its settings say."""
        status = path.stat()
        if os.geteuid() or not status.st_uid:
            return self.as_runtime
        try:
            owner = pwd.getpwuid(status.st_uid)
        except KeyError:  # The owner of a volume from outside a container has no account in it.
            owner = pwd.struct_passwd((str(status.st_uid), "", status.st_uid, status.st_gid, "", "/", ""))
        return Runner(owner, plain_environment(owner) | {"PATH": self.as_runtime.environment["PATH"]})

    def line(self, line_id: str) -> LineFolder:
        """The work folder of a line, which need not exist yet."""
        return LineFolder(disk.child(self.lines, line_id), self.as_tool, self._confiner)

    def note_task(self, task_id: str, line: LineFolder) -> None:
        """Remember which folder a task worked in, for the tasks that take its work as an input."""
        link = disk.child(self.tasks, task_id)
        link.unlink(missing_ok=True)
        link.symlink_to(os.path.relpath(line.path, self.tasks))

    def line_of(self, task_id: str) -> LineFolder | None:
        """The folder that a task worked in, if that is still on this runtime."""
        link = disk.child(self.tasks, task_id)
        return self.line(link.resolve().name) if link.exists() else None
