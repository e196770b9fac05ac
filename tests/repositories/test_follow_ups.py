"""What a follow-up costs grows with its own work, not with the line's."""

import base64
import random

import grpc
import pytest

from taskyard.runtime_agent.files import SessionFiles
from tests.repositories.person import BRANCH, by_hand, published

STEP_BYTES = 40_000
FIXED_BYTES = 16_000


def text(seed):
    return base64.encodebytes(random.Random(seed).randbytes(STEP_BYTES * 3 // 4))


def follow_up(machine, repository, number, latest, name=None, session=None, **options):
    attempt = machine.start(repository, task=f"task-{number}", checkpoints=latest, **options)
    if name:
        with (attempt.cwd / name).open("ab") as file:
            file.write(text(number))
    attempt.commit()
    attempt.publish(completed=True)
    checkpoint = attempt.save(session, final=True)
    attempt.close()
    return [checkpoint]


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("name", ["file-{}", "growing"])
def test_each_sends_and_delivers_about_its_own_work_on_any_runtime(yard, a, b, project, tmp_path, name):
    session = SessionFiles("claude", "s1", tmp_path / "session")
    session.path.mkdir()
    (session.path / "long").write_bytes(b"".join(text(f"turn {n}") for n in range(10)))
    latest, before = [], size_of(project.path / ".git")
    for number in range(12):
        machine = (a, b)[number // 2 % 2]
        latest = follow_up(
            machine, project, number, latest, name.format(number), session, continue_local=number % 2
        )
    assert max(yard.store.sent[1:]) < 2 * STEP_BYTES + FIXED_BYTES
    assert size_of(project.path / ".git") - before < 3 * 12 * STEP_BYTES

    follow_up(b, project, 12, latest, session=session, continue_local=True)
    assert yard.store.sent[-1] < FIXED_BYTES

    (tmp_path / "bundle").write_bytes(yard.store.parts[latest[0].id, "project.bundle"])
    by_hand(tmp_path, f"git clone -q --no-local --single-branch {project} other")
    fetch = "git fetch -q ../bundle refs/taskyard/work:work; git fsck --strict; git rev-parse work"
    assert by_hand(tmp_path / "other", fetch) == project.git("rev-parse", BRANCH)


def test_a_line_that_returns_to_earlier_contents_or_is_rewritten_still_restores(yard, a, project):
    latest = []
    scripts = [
        "seq 999 > f",
        "seq 1000 > f",
        "seq 999 > f",
        "seq 998 > f",
        "git reset -q --hard HEAD~3; touch g",
    ]
    for number, script in enumerate([*scripts, "seq 1000 > f"]):
        latest = [a.work(script, project, task=f"t{number}", checkpoints=latest, continue_local=True)]
        project.git("update-ref", "-d", f"refs/heads/{BRANCH}")  # So the work can only come from the bundle.
        restored = yard.machine(f"m{number}").start(project, checkpoints=latest)
        assert restored.sh("git fsck --no-dangling; git rev-parse HEAD") == latest[0].work.commit


def test_lfs_content_is_sent_once(yard, a, tmp_path):
    clone, latest = published(tmp_path, "media", "git lfs track '*.bin' >&2"), []
    for number in range(4):
        latest = follow_up(a, clone, number, latest, f"{number}.bin", continue_local=True)
    assert yard.store.sent[-1] < STEP_BYTES + FIXED_BYTES


def test_all_is_sent_if_the_store_cannot_reuse_the_earlier_checkpoint(yard, a, b, remote):
    latest = follow_up(a, remote, 1, follow_up(a, remote, 0, [], "zero"), "one", continue_local=True)
    yard.store.refusals = [grpc.StatusCode.NOT_FOUND]
    latest = follow_up(a, remote, 2, latest, "two", continue_local=True)
    assert yard.store.sent[-1] == sum(part.size for part in latest[0].parts)
    b.start(remote, checkpoints=latest).sh("test -e zero -a -e two")


def test_each_checkpoint_of_a_running_task_sends_about_what_is_new(yard, a, b, project):
    attempt = a.start(project)
    for number in range(6):
        (attempt.cwd / f"file-{number}").write_bytes(text(number))
        latest = attempt.save(None, final=False)
    assert max(yard.store.sent) < 2 * STEP_BYTES + FIXED_BYTES
    assert (b.start(project, checkpoints=[latest]).cwd / "file-0").read_bytes() == text(0)
