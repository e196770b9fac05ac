"""What the runtime keeps for one line of work.

state.json    written by the runtime alone
saved.pb      the last checkpoint that the store took
parts/        the parts of its last final checkpoint, so that the next need send only what is new
interim/      likewise for its last interim checkpoint, until the attempt ends
work/NAME/    the files of each repository, or of `scratch`
git/NAME/     their git data
session/      a session that was restored, until the attempt ends
sandbox/ID/   the private home of each sandboxed agent that has worked here
"""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from taskyard.runtime_agent.files import disk
from taskyard.runtime_agent.files.checkout import Checkout
from taskyard.runtime_agent.files.checkout_state import CheckoutState
from taskyard.runtime_agent.files.errors import FilesError
from taskyard.runtime_agent.files.programs import Runner
from taskyard.runtime_agent.sandbox import Confiner, Offline, SandboxError
from taskyard.v1.task_pb2 import FAILURE_CAUSE_SANDBOX

SCRATCH = "scratch"
SAVED = "saved.pb"


class LineState(BaseModel):
    """What `state.json` holds."""

    branch: str = ""
    task_id: str = ""  # The checkouts' `start` commits are those of this task.
    review_only: bool = False
    checkouts: dict[str, CheckoutState] = {}


class LineFolder:
    """The work folder of one line, with its state as it was last saved."""

    def __init__(self, path: Path, runner: Runner, confiner: Confiner | None = None) -> None:
        self.path = path
        self.work = path / "work"
        self.session = path / "session"
        self.kept_parts = path / "parts"
        self.interim_parts = path / "interim"
        self.state = LineState()
        self._homes = path / "sandbox"
        self._confiner = confiner
        self._runner = runner.confined_by(self._confinement)
        # Without a readable state, opening keeps whatever files it finds on a rescue ref.
        with suppress(FileNotFoundError, ValueError):
            self.state = LineState.model_validate_json((path / "state.json").read_bytes())

    def create(self) -> None:
        """Make the folders that are missing."""
        disk.make_folder(self.path)
        disk.make_folder(self.path / "git")
        disk.make_folder(self.work, self._runner.user)

    def checkout(self, name: str) -> Checkout:
        """The checkout of this name, which is added to the state if it is new."""
        state = self.state.checkouts.get(name, CheckoutState())
        checkout = Checkout(self.path, name, self.state.branch, state, self._runner)
        self.state.checkouts[name] = state
        return checkout

    def private_home(self, agent_id: str) -> Path:
        """The place for a sandboxed agent's home. From now on, the runtime's git is confined here too."""
        disk.make_folder(self._homes)
        return disk.child(self._homes, agent_id)

    def folders_of(self, names: Iterable[str]) -> list[Path]:
        """The files and the git data of these checkouts."""
        return [top / name for name in names for top in (self.work, self.path / "git")]

    def borrowed_clones(self) -> list[Path]:
        """The clones whose objects the checkouts read."""
        names = {name for state in self.state.checkouts.values() for name in state.all_clones()}
        return [self.path.parents[1] / "clones" / name for name in sorted(names)]

    def save(self) -> None:
        """Write the state. That also dates the folder, which is how clean-up knows its age."""
        draft = self.path / "state.new"
        draft.write_text(self.state.model_dump_json(), encoding="utf-8")
        draft.replace(self.path / "state.json")

    def _confinement(self) -> Offline | None:
        """Git obeys the settings, filters and links that a sandboxed tool left, so it is confined too."""
        if not self._homes.exists():
            return None
        try:
            if not self._confiner:
                raise SandboxError("This runtime cannot make a sandbox.")
            return self._confiner.offline(self.folders_of(self.state.checkouts), self.borrowed_clones())
        except SandboxError as error:
            raise FilesError(
                f"A sandboxed agent has worked in these files. {error}", FAILURE_CAUSE_SANDBOX
            ) from error
