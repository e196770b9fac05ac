"""A line's folder, while one attempt has it open."""

from dataclasses import dataclass
from pathlib import Path

from taskyard.runtime_agent.files.sessions import SessionFiles
from taskyard.v1.work_pb2 import Checkpoint, Work


@dataclass(frozen=True)
class Setup:
    """A repository's shell command, to run as the tool's user before the tool."""

    repository: str
    command: str
    cwd: Path


class Folder:
    cwd: Path  # where the tool and the check run
    environment: dict[str, str]  # add it to the tool's, the set-up's and the check's
    notices: list[str]  # sentences for the log, from opening
    setups: list[Setup]  # those that are due
    session: SessionFiles | None  # restored from a checkpoint: import it before resuming
    needs_tool: bool  # false for a merge_only without conflicts
    briefing: str  # append to either prompt: layout and conflicts to resolve; often empty

    def set_up(self, setup: Setup) -> None:
        """Note that the command succeeded, so that it is not due again."""
        raise NotImplementedError

    async def progress(self) -> str:
        """What was done so far, to append to a fresh session's prompt; empty if nothing was."""
        raise NotImplementedError

    async def commit(self) -> str:
        """Commit what the tool left, and return `Work.commit`. Leftover markers raise, after the commit."""
        raise NotImplementedError

    async def revert(self) -> None:
        """Drop what the check wrote after the commit."""
        raise NotImplementedError

    async def publish(self, *, completed: bool, answer: str = "") -> list[str]:
        """Show the branch in local repositories; push and open pull requests if completed. Gives notices."""
        raise NotImplementedError

    async def describe(self) -> Work:
        """The files as they are, without `checkpoint_id`."""
        raise NotImplementedError

    async def pack(self, session: SessionFiles | None, *, final: bool, max_bytes: int) -> Checkpoint | None:
        """Write a checkpoint to disk; None if it is not final and nothing changed. Raises NotSaved."""
        raise NotImplementedError

    def close(self) -> None:
        """Let clean-up and the line's next attempt have the folder."""
        raise NotImplementedError
