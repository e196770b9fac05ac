"""Keeping the machine awake. A stand-in for the system's program notes when it holds the lock."""

import sys

import pytest

from taskyard.runtime_agent.system.wakefulness import Wakefulness
from tests.support.waiting import eventually

PROGRAM = "caffeinate" if sys.platform == "darwin" else "systemd-inhibit"


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    def install(body):
        (tmp_path / PROGRAM).write_text(f"#!/bin/sh\nexec >> {tmp_path}/notes\n{body}\n")
        (tmp_path / PROGRAM).chmod(0o755)
        (tmp_path / "notes").touch()
        return lambda: (tmp_path / "notes").read_text().split()

    monkeypatch.setenv("PATH", f"{tmp_path}:/usr/bin:/bin")
    return install


def test_the_lock_is_held_once_while_there_is_work_and_again_for_the_next(stand_in):
    notes, wakefulness = stand_in('echo held; for last; do :; done; "$last"; echo freed'), Wakefulness()
    for turn in (1, 2):
        eventually(lambda turn=turn: wakefulness.set(True) or notes().count("held") == turn)
        wakefulness.set(True)
        assert notes()[-1] == "held"
        wakefulness.set(False)
        eventually(lambda turn=turn: notes() == ["held", "freed"] * turn)


def test_a_machine_that_refuses_the_lock_is_not_asked_again(stand_in):
    notes, wakefulness = stand_in("echo asked; exit 1"), Wakefulness()
    eventually(lambda: wakefulness.set(True) or not wakefulness._command)
    wakefulness.set(True)
    assert (notes(), wakefulness._holder) == (["asked"], None)
