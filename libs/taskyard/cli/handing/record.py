"""What a clone remembers of an issue that was taken over in it."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from taskyard.cli.git import must
from taskyard.v1.issue_pb2 import Issue


def own_folder(clone: Path) -> Path:
    """The folder for Taskyard's notes in a clone's git data. Each worktree has its own."""
    return clone / must(clone, "run this in a clone", "rev-parse", "--git-path", "taskyard")


@dataclass
class Taken:
    """The latest takeover of one issue in one clone. It stays after the hand-back, for the next."""

    takeover_id: str = ""
    repository: str = ""
    branch: str = ""
    commit: str = ""  # The agent's files, as they were taken.
    untracked: list[str] = field(default_factory=list)  # These were here before, so they are not handed back.
    has_session: bool = False  # Whether this takeover's session was given to the user's tool.
    session_digest: str = ""  # The user's copy of the session, when it was last taken or handed back.
    returned: str = ""  # The commit with all the files that were last handed back.

    @classmethod
    def read(cls, clone: Path, issue: Issue) -> "Taken":
        """The clone's record of an issue, which is empty if it has none that can be read."""
        try:
            return cls(**json.loads(_path(clone, issue).read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            return cls()

    def write(self, clone: Path, issue: Issue) -> None:
        """Replace the clone's record of an issue."""
        path = _path(clone, issue)
        path.parent.mkdir(exist_ok=True)
        path.with_suffix(".new").write_text(json.dumps(asdict(self)), encoding="utf-8")
        path.with_suffix(".new").replace(path)

    def is_current(self, issue: Issue) -> bool:
        """Whether the issue is held in this very clone."""
        return bool(self.takeover_id) and self.takeover_id == issue.takeover.id


def _path(clone: Path, issue: Issue) -> Path:
    return own_folder(clone) / f"issue-{issue.id}.json"
