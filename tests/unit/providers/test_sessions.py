"""What an export may take and an import may touch. `tests/tools` shows that the real tools then resume."""

import asyncio
import os

import pytest

from taskyard.runtime_agent.providers import PROVIDERS
from tests.unit.providers.host import Host, make_job

OURS, THEIRS = (f"0123abcd-0000-4000-8000-00000000000{digit}" for digit in "12")
LAYOUTS = {
    "claude": ".claude/projects/-old/{id}.jsonl",
    "codex": ".codex/sessions/2026/01/02/rollout-2026-01-02T03-04-05-{id}.jsonl",
    "copilot": ".copilot/session-state/{id}/events.jsonl",
    "gemini": ".gemini/tmp/old/chats/session-{id[35]}-0123abcd.jsonl",
    "kimi": ".kimi-code/sessions/wd_old/{id}/state.json",
    "pi": ".pi/agent/sessions/--old--/2026_{id}.jsonl",
}
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act for another user")


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def record(job, session_id, ending=""):
    path = job.home / LAYOUTS[job.agent.provider].format(id=session_id)
    return put(path, f'{{"sessionId": "{session_id}"}}\n{ending}')


def export(job, session_id=OURS):
    """The folder, or None if nothing was exported."""
    folder = job.scratch.with_name("export")
    folder.mkdir(exist_ok=True)
    provider = PROVIDERS[job.agent.provider]
    return folder if asyncio.run(provider.export_session(job, Host(job), session_id, folder)) else None


def import_(job, folder):
    return asyncio.run(PROVIDERS[job.agent.provider].import_session(job, Host(job), OURS, folder))


def contents(folder):
    return [path.read_text() for path in folder.rglob("*") if path.is_file()]


@pytest.mark.parametrize("tool", LAYOUTS)
def test_exactly_one_session_moves(tool, tmp_path):
    here, there = make_job(tmp_path / "a", tool), make_job(tmp_path / "b", tool)
    ours = record(here, OURS)
    record(here, THEIRS)
    for folder in ours.relative_to(here.home).parents:
        put(here.home / folder / "credentials.json", "secret")

    assert contents(export(here)) == [ours.read_text()]
    assert import_(there, export(here))
    assert contents(export(there)) == [ours.read_text()]


@pytest.mark.parametrize("tool", LAYOUTS)
@pytest.mark.parametrize("session_id", [THEIRS, "*", "..", "../../x", ""])
def test_no_other_id_exports_anything(tool, session_id, tmp_path):
    job = make_job(tmp_path, tool)
    record(job, OURS)
    assert export(job, session_id) is None


def test_a_half_written_record_and_links_are_left_behind(tmp_path):
    job = make_job(tmp_path, "claude")
    ours = record(job, OURS, ending='{"half": ')
    ours.with_suffix("").mkdir()
    (ours.with_suffix("") / "link").symlink_to(put(tmp_path / "private", "secret"))

    assert contents(export(job)) == [f'{{"sessionId": "{OURS}"}}\n']


@as_root
def test_root_reads_and_writes_only_what_the_tools_user_owns(tmp_path):
    here, there = make_job(tmp_path / "a", "codex"), make_job(tmp_path / "b", "codex")
    record(here, OURS)
    folder = export(here)
    for path in (here.scratch, there.scratch, there.home):
        os.chown(path, 65534, 65534)
    assert export(here) is None

    (tmp_path / "roots").mkdir()
    (there.home / ".codex").symlink_to(tmp_path / "roots")
    assert not import_(there, folder)
    assert not any((tmp_path / "roots").iterdir())

    (there.home / ".codex").unlink()
    assert import_(there, folder)
    assert {path.stat().st_uid for path in there.home.rglob("*")} == {65534}
