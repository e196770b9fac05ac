"""A git that hangs in a work folder is ended, and is not taken for an answer."""

from datetime import timedelta

import pytest

from taskyard.runtime_agent.files import FilesError, programs
from taskyard.runtime_agent.system.account import Account
from taskyard.runtime_agent.system.lease import FOREVER, Lease
from taskyard.runtime_agent.system.processes import Processes


def test_a_commit_that_hangs_fails_at_the_deadline(a, monkeypatch):
    attempt = a.start()
    attempt.sh("echo 1 > one")
    attempt.commit()
    attempt.sh("mkfifo .gitignore")
    monkeypatch.setattr(programs, "PATIENCE_SECONDS", 2)

    with pytest.raises(FilesError, match="git did not end within 2 seconds"):
        attempt.commit()


def test_clean_up_keeps_a_folder_in_which_git_hangs_and_cleans_the_next(yard, a, shared_guard):
    hanging = a.start()
    hanging.sh("echo 1 > one")
    hanging.finish()
    hanging.sh("mkfifo .gitignore")
    a.work("true", line="line-2", task="task-2")

    async def clean():
        with Processes(shared_guard, Account(), Lease(FOREVER), idle_seconds=0.5).as_current():
            return await a.target.clean(timedelta(), 0)

    kept, removed = yard.run(clean())
    assert "line-1: its files cannot be examined (git made no progress" in kept
    assert removed.startswith(f"Removed {a.root}/lines/line-2")
