"""The folders that a session passes through on its way into a checkpoint."""

import asyncio
import errno
import os
import pwd
import tempfile
from datetime import timedelta
from types import SimpleNamespace

import pytest

from taskyard.runtime_agent.attempts.checkpoints import Checkpoints
from taskyard.runtime_agent.providers import Job
from taskyard.runtime_agent.reports.masking import Masker
from taskyard.runtime_agent.system.account import Account
from taskyard.runtime_agent.system.processes import Processes
from taskyard.v1.agent_pb2 import Agent
from taskyard.v1.runtime_stream_pb2 import Welcome
from taskyard.v1.work_pb2 import Checkpoint, Work


def pack_final(path, account):
    """Pack a session of Claude Code's, and tell what came of it."""
    seen = SimpleNamespace(unsaved=[])
    record = path / ".claude" / "projects" / "shop" / "s1.jsonl"
    record.parent.mkdir(parents=True)
    record.write_text("{}\n")
    account.give(record)

    async def pack(session, **_):
        seen.owner = session.path.stat().st_uid
        return Checkpoint(work=Work(checkpoint_id="packed"))

    async def describe():
        return Work(commit="described")

    checkpoints = Checkpoints(
        attempt=SimpleNamespace(
            packers=Processes(None, account, None),
            processes=Processes(None, account, None),
            journal=SimpleNamespace(path=path),
            report_unsaved=seen.unsaved.append,
        ),
        machine=SimpleNamespace(account=account, guard=None, terms=Welcome(), checkpoint_delay=timedelta(0)),
        folder=SimpleNamespace(session=None, pack=pack, describe=describe),
        job=Job(Agent(provider="claude"), path, path, {}, path, "Work.", session_id="s1"),
        host=SimpleNamespace(session=None, progress=asyncio.Event(), for_errand=lambda _: None),
        masker=Masker([]),
    )
    seen.work = asyncio.run(checkpoints.pack_final())
    return seen


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can run programs as another user")
def test_root_copies_a_session_into_a_folder_of_its_own(tmp_path):
    assert pack_final(tmp_path, Account(pwd.getpwnam("nobody"))).owner == 0


def test_a_disk_that_fills_up_during_the_export_leaves_the_work_unsaved_but_reported(tmp_path, monkeypatch):
    last_folders = [tempfile.mkdtemp(dir=tmp_path)]

    def make_folder(**_):
        if not last_folders:
            raise OSError(errno.ENOSPC, "No space left on device")
        return last_folders.pop()

    monkeypatch.setattr(tempfile, "mkdtemp", make_folder)

    seen = pack_final(tmp_path, Account())

    assert seen.work.commit == "described"
    assert "No space left" in str(seen.unsaved[0])
