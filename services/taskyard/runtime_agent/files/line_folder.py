"""What the runtime keeps for one line of work.

state.json    written by the runtime alone
saved.pb      the last checkpoint that the store took
work/NAME/    the files of each repository, or of `scratch`
git/NAME/     their git data
session/      a session that was restored, until the attempt ends
"""

from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from taskyard.runtime_agent.files import disk
from taskyard.runtime_agent.files.checkout import Checkout, CheckoutState
from taskyard.runtime_agent.files.programs import Runner

SCRATCH = "scratch"
SAVED = "saved.pb"


class LineState(BaseModel):
    branch: str = ""
    task_id: str = ""  # the task that the checkouts' start commits belong to
    review_only: bool = False
    checkouts: dict[str, CheckoutState] = {}


class LineFolder:
    def __init__(self, path: Path, runner: Runner) -> None:
        self.path = path
        self.work = path / "work"
        self.session = path / "session"
        self.state = LineState()
        self._runner = runner
        with suppress(FileNotFoundError, ValueError):  # opening rescues files that no state explains
            self.state = LineState.model_validate_json((path / "state.json").read_bytes())

    def create(self) -> None:
        disk.make_folder(self.path)
        disk.make_folder(self.path / "git")
        disk.make_folder(self.work, self._runner.user)

    def checkout(self, name: str) -> Checkout:
        state = self.state.checkouts.get(name, CheckoutState())
        checkout = Checkout(self.path, name, self.state.branch, state, self._runner)
        self.state.checkouts[name] = state
        return checkout

    def save(self) -> None:
        """Write the state. That also dates the folder, which is how clean-up knows its age."""
        draft = self.path / "state.new"
        draft.write_text(self.state.model_dump_json(), encoding="utf-8")
        draft.replace(self.path / "state.json")
