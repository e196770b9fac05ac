"""The test's side of `program.py`: its script, its gates, and the record of its runs."""

import json
import sys
import textwrap
from dataclasses import dataclass, field
from pathlib import Path

from tests.support.processes import is_alive
from tests.support.waiting import eventually

_PROGRAM = Path(__file__).with_name("program.py")


@dataclass
class Run:
    number: int
    task_id: str
    attempt: int
    resumed: str  # the session that it was told to resume
    prompt: str = field(repr=False)
    env: dict = field(repr=False)
    cwd: str
    pid: int
    began: float
    active: list = field(default_factory=list, repr=False)  # every time at which it was seen to run
    gates: list = field(default_factory=list)  # those that it has reached
    notes: dict = field(default_factory=dict)
    finished: bool = False  # it came to the end of its script

    @property
    def last_active(self):
        return max(self.active)

    @property
    def alive(self):
        return is_alive(self.pid)


def _read_run(path):
    entries = [json.loads(line) for line in path.read_text().split("\n")[:-1]]
    if not entries:
        return None
    run = Run(**entries[0], active=[entries[0]["began"]])
    for entry in entries[1:]:
        match entry:
            case {"active": moment}:
                run.active.append(moment)
            case {"finished": moment}:
                run.active.append(moment)
                run.finished = True
            case {"gate": name}:
                run.gates.append(name)
            case {"note": name, "value": value}:
                run.notes[name] = value
    return run


class Script:
    def __init__(self, folder, source):
        self.folder = folder
        self.command = [sys.executable, "-I", "-S", str(_PROGRAM), str(folder)]
        (folder / "runs").mkdir(parents=True)
        (folder / "gates").mkdir()
        (folder / "script.py").write_text(textwrap.dedent(source))

    @property
    def runs(self):
        """Every run so far, oldest first."""
        runs = filter(None, map(_read_run, (self.folder / "runs").iterdir()))
        return sorted(runs, key=lambda run: run.number)

    def wait_for_run(self, number=1):
        return eventually(lambda: [run for run in self.runs if run.number == number])[0]

    def wait_at(self, gate="gate", *, count=1):
        """Wait until `count` runs have reached the gate, and return the last of them."""
        arrived = eventually(lambda: [r for r in self.runs if gate in r.gates], lambda r: len(r) >= count)
        return arrived[count - 1]

    def open(self, gate="gate"):
        """Let every run through, now and later."""
        (self.folder / "gates" / gate).touch()
