"""Packing, uploading and restoring."""

import asyncio
import hashlib
import os
import random
import zipfile

import grpc
import pytest

from taskyard.core import limits, patches
from taskyard.core.errors import ResourceExhausted
from taskyard.runtime_agent.files import FilesError, NotSaved, SessionFiles, store
from taskyard.v1.work_pb2 import DiffSummary
from tests.support.repository import Repository
from tests.unit.files.yard import changed

NO_ROOM = ResourceExhausted("The database's disk is full.", "DISK_FULL")

EVERY_KIND_OF_CHANGE = r"""
    printf '\0\1\377' > binary; ln -s ../outside link; echo true > run.sh; chmod +x run.sh
    echo x > 'naïve 日本語.txt'; echo x > ./-rf; echo x > "$(printf 'two\nlines')"; printf 'a\r\n' > crlf
    git init -q inner; echo x > inner/file; git init -q inner/deeper; echo y > inner/deeper/file
"""


def contents(folder):
    """Every file's bytes or target, and whether it can be run."""
    return {
        path.relative_to(folder): path.readlink()
        if path.is_symlink()
        else (path.read_bytes(), os.access(path, os.X_OK))
        for path in folder.rglob("*")
        if ".git" not in path.parts and (path.is_symlink() or path.is_file())
    }


def noise(attempt, name, size):
    (attempt.cwd / name).write_bytes(random.Random(name).randbytes(size))


@pytest.mark.parametrize("kind", ["repository", "empty repository", "scratch"])
def test_every_kind_of_file_comes_through(a, b, project, tmp_path, kind):
    repositories = {"repository": [project], "empty repository": [Repository(tmp_path / "new", {})]}.get(
        kind, []
    )
    first = a.start(*repositories)
    first.sh(EVERY_KIND_OF_CHANGE)
    noise(first, "chunks", 2 * limits.CHUNK_BYTES + 1)
    second = b.start(*repositories, attempt=2, checkpoints=[first.save()])

    assert contents(second.cwd) == contents(first.cwd)
    summary = second.finish().work.repositories[0].task_changes
    assert {"naïve 日本語.txt", "two\nlines", "inner/deeper/file"} <= set(changed(summary))
    assert [file.path for file in summary.files if file.binary] == ["binary", "chunks"]
    for repository in repositories:
        assert repository.show("taskyard/line-1", "inner/file") == "x"
        repository.git("fsck", "--full")


def test_commits_stay_commits_and_the_rest_stays_uncommitted(a, b, project):
    first = a.start(project)
    first.sh("git mv README.md READ.md; git commit -qm Rename; rm greeting.txt; echo x > new")
    first.sh("mkdir build; touch build/ignored")
    second = b.start(project, attempt=2, checkpoints=[first.save()])

    assert second.sh("git status --porcelain --ignored") == " D greeting.txt\n?? new"
    assert second.sh("git log -1 --format='%H %D'") == first.sh("git log -1 --format='%H %D'")
    assert " ago in attempt 1" in second.told
    changes = second.describe().repositories[0].task_changes
    assert [(f.old_path, f.path) for f in changes.files] == [
        ("README.md", "READ.md"),
        ("", "greeting.txt"),
        ("", "new"),
    ]
    assert (changes.files_changed, changes.insertions, changes.deletions) == (3, 1, 1)


def test_an_inner_repository_that_the_agent_committed_comes_through_but_a_submodule_stays_one(a, b, project):
    first = a.start(project)
    first.sh(
        f"git clone -q {project} copy; git -c protocol.file.allow=always submodule -q add {project} module"
    )
    first.sh("git add .; git commit -qm Both")
    second = b.start(project, checkpoints=[first.finish()])
    assert second.sh("cat copy/greeting.txt; git ls-files --stage module").split()[:2] == ["hello", "160000"]


def test_taking_one_touches_neither_the_index_nor_the_files_and_ignores_a_held_lock(a, project):
    attempt = a.start(project)
    attempt.sh(
        "echo 1 > staged; git add staged; echo 2 > staged; touch loose $(git rev-parse --git-dir)/index.lock"
    )
    look = "G=$(git rev-parse --git-dir); ls -lA . $G/index*; git hash-object $G/index; git for-each-ref"
    before = attempt.sh(look)
    assert changed(attempt.save().work.repositories[0].task_changes) == ["loose", "staged"]
    assert attempt.sh(look) == before


def test_one_is_taken_only_if_the_files_or_the_session_changed(a, tmp_path):
    attempt, session = a.start(), SessionFiles("claude", "s1", tmp_path / "session")
    session.path.mkdir()
    assert attempt.save(session)
    assert not attempt.save(session)
    attempt.sh("echo 1 > one")
    assert attempt.save(session)
    assert not attempt.save(session)
    (session.path / "turns").write_text("more")
    assert attempt.save(session)
    assert attempt.save(session, final=True).final


def test_the_session_travels_without_what_it_links_to(a, b, tmp_path):
    session = SessionFiles("claude", "s1", tmp_path / "session")
    (session.path / "turns").mkdir(parents=True)
    (session.path / "turns" / "s1.jsonl").write_text("turn")
    (tmp_path / "credentials").write_text("secret")
    (session.path / "link").symlink_to(tmp_path / "credentials")

    restored = b.start(checkpoints=[a.start().save(session)]).session
    assert (restored.provider, restored.session_id) == ("claude", "s1")
    assert {str(path): data for path, (data, _) in contents(restored.path).items()} == {
        "turns/s1.jsonl": b"turn"
    }


def test_a_session_that_cannot_be_unpacked_does_not_cost_the_files(a, b, tmp_path):
    session = SessionFiles("claude", "s1", tmp_path / "session")
    session.path.mkdir()
    (session.path / "s1.jsonl").write_text("turn")
    first = a.start()
    first.sh("echo new > file")
    checkpoint = first.save(session)
    a.yard.store.parts[checkpoint.id, "session"] = b"no archive"
    [part] = [part for part in checkpoint.parts if part.name == "session"]
    part.sha256 = hashlib.sha256(b"no archive").hexdigest()

    second = b.start(checkpoints=[checkpoint])
    assert second.sh("cat file") == "new"
    assert second.session is None
    assert "so only its files are restored" in second.told


def test_a_session_cannot_be_unpacked_outside_its_folder(tmp_path):
    with zipfile.ZipFile(tmp_path / "archive", "w") as archive:
        archive.writestr("../climbed", "x")
        archive.writestr(str(tmp_path / "absolute"), "x")
    with (tmp_path / "archive").open("rb") as file:
        SessionFiles("claude", "s1", tmp_path / "session").unpack(file)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["archive", "session"]


def test_restoring_does_not_follow_links_out_of_the_folder(a, b, project, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    for line, script in [
        ("line-1", f"ln -s {outside} docs"),
        ("line-2", f"cd ..; rm -r project; ln -s {outside} project"),
    ]:
        stale = b.start(project, line=line)
        stale.sh(script)
        stale.close()
        checkpoint = a.work("mkdir docs; echo x > docs/page", project, line=line)
        assert b.start(project, line=line, checkpoints=[checkpoint]).sh("cat docs/page") == "x"
    assert not list(outside.iterdir())


def test_a_corrupt_one_is_refused_and_the_next_used(yard, a, b, project):
    first = a.start(project)
    first.sh("echo old > file")
    older = first.save()
    older.create_time.seconds -= 5 * 3600
    first.sh("echo new > file")
    newer = first.save()
    yard.store.parts[newer.id, "project.bundle"] += b"!"

    second = b.start(project, attempt=2, checkpoints=[newer, older])
    assert second.sh("cat file") == "old"
    assert f"Checkpoint {newer.id[:8]} was refused: its part project.bundle is corrupt." in second.notices
    assert f"Restored checkpoint {older.id[:8]}, taken 5h ago" in second.told
    third = yard.machine("c").start(project, checkpoints=[newer])
    assert "No checkpoint could be restored" in third.told
    assert third.sh("git status --porcelain; cat greeting.txt") == "hello"


def test_leftovers_that_a_restore_overwrites_are_kept_on_a_ref(a, b, project):
    first = a.start(project)
    first.sh("echo 1 > file")
    checkpoint = first.save()
    first.sh("echo late > leftover")
    first.close()
    moved = b.work("echo 2 > file", project, attempt=2, checkpoints=[checkpoint])

    back = a.start(project, task="task-2", checkpoints=[moved])
    assert back.sh("cat file; git status --porcelain") == "2"
    ref = back.sh("git for-each-ref --format='%(refname)' refs/taskyard/rescue")
    assert ref in back.told
    assert back.sh(f"git show {ref}:leftover") == "late"


def test_a_tasks_diff_covers_its_attempts_on_every_runtime(yard, a, b, project):
    earlier = a.work("echo 0 > zero", project)
    first = a.start(project, task="task-2", continue_local=True, checkpoints=[earlier])
    first.sh("echo 1 > one; git add .; git commit -qm one")
    first.close()
    second = a.start(project, task="task-2", attempt=2, continue_local=True, checkpoints=[earlier])
    second.sh("echo 2 > two")
    last = b.work("echo 3 > three", project, task="task-2", attempt=3, checkpoints=[second.save()])

    assert changed(last.work.repositories[0].task_changes) == ["one", "three", "two"]
    assert yard.store.parts[last.id, "task.diff"].count(b"diff --git") == 3
    assert yard.store.parts[last.id, "total.diff"].count(b"diff --git") == 4


def test_its_size_follows_the_change_and_plain_git_reads_its_bundle(yard, a, project, tmp_path):
    project.commit({"big": random.Random(1).randbytes(200_000).hex()})
    attempt = a.start(project)
    attempt.sh("echo 1 > one")
    checkpoint = attempt.save()
    assert sum(part.size for part in checkpoint.parts) < 2000

    (tmp_path / "bundle").write_bytes(yard.store.parts[checkpoint.id, "project.bundle"])
    project.git("fetch", "--quiet", tmp_path / "bundle", "refs/taskyard/work")
    assert project.git("rev-parse", "FETCH_HEAD") == checkpoint.work.repositories[0].snapshot_commit


def test_a_long_diff_and_a_long_list_are_cut_visibly(yard, a, monkeypatch):
    monkeypatch.setattr(limits, "DIFF_BYTES", 4096)
    checkpoint = a.work("for n in $(seq 201); do echo $n > $n; done")
    diff = yard.store.parts[checkpoint.id, "task.diff"]
    assert len(diff) <= 4096
    assert diff.endswith(b"[The diff is cut here, at 4 KiB; the branch has all of it.]\n")
    changes = checkpoint.work.repositories[0].task_changes
    assert (changes.files_changed, len(changes.files)) == (201, 200)


def test_a_cut_patch_keeps_the_source_and_the_listing_names_every_file(yard, a, monkeypatch):
    monkeypatch.setattr(limits, "DIFF_BYTES", 60_000)
    checkpoint = a.work("seq 20000 > a.lock; for n in $(seq 250); do echo $n > source-$n; done")
    patch = yard.store.parts[checkpoint.id, "total.diff"]
    assert patches.is_cut(patch)
    assert [each.path for each in patches.sections(patch)][-2:] == ["source-99", "a.lock"]
    listing = DiffSummary.FromString(yard.store.parts[checkpoint.id, "total.files"])
    assert (len(listing.files), listing.files[0].insertions) == (251, 20000)


def test_a_patch_with_binary_files_applies(yard, a, project, tmp_path):
    (project.path / "old.png").write_bytes(b"\0" + random.Random(1).randbytes(5000))
    project.git("add", "--all")
    project.commit({"text": "1\n"})
    script = r"mv old.png new.png; echo x >> new.png; printf '\0\1' > 'say \"hi\".bin'; echo 2 > text"
    checkpoint = a.work(script, project)
    (tmp_path / "patch").write_bytes(yard.store.parts[checkpoint.id, "total.diff"])
    project.git("apply", tmp_path / "patch")
    assert (project.path / "new.png").read_bytes() == b"\0" + random.Random(1).randbytes(5000) + b"x\n"
    assert [path.read_bytes() for path in project.path.glob("say*")] == [b"\0\1"]


def test_a_large_file_is_named_once_in_the_diff(yard, a):
    checkpoint = a.work(r"head -c 9000000 /dev/zero > 'large*'; printf '\0' > largest; echo x > text")
    lines = yard.store.parts[checkpoint.id, "task.diff"].decode().splitlines()
    assert [line.split()[-1] for line in lines if line.startswith("diff")] == [
        "b/text",
        "b/largest",
        "b/large*",
    ]
    assert lines[-1] == "Binary files a/large* and b/large* differ"


def test_one_past_the_limit_is_not_saved_until_it_fits_again(a):
    attempt = a.start()
    noise(attempt, "big", 500_000)
    with pytest.raises(NotSaved, match=r"only continue on its present runtime: .* limit of 64 KiB"):
        attempt.save(max_bytes=65536)
    assert not list((a.root / "outbox").iterdir())
    attempt.sh("rm big; yes | head -n 100000 > long")  # only its diff is past the limit
    assert sum(part.size for part in attempt.save(max_bytes=65536).parts) <= 65536


def test_a_repository_can_opt_out(yard, a, project):
    with pytest.raises(NotSaved, match="project allows no checkpoints"):
        a.start({"url": project, "no_checkpoints": True}).save(final=True)
    assert not yard.store.parts


def test_a_packed_one_is_uploaded_after_a_restart_and_through_an_outage(yard, a):
    attempt = a.start()
    noise(attempt, "big", 5 * limits.MIB)
    packed = attempt.pack(None, final=True, max_bytes=10 * limits.MIB)
    yard.store.refusals = [grpc.StatusCode.UNAVAILABLE] * 2
    restarted = yard.machine("a")
    restarted.upload(packed.id)
    restarted.upload(packed.id)
    assert len(yard.store.parts[packed.id, "scratch.bundle"]) == packed.parts[0].size
    assert not list((a.root / "outbox").iterdir())


def test_files_whose_packing_was_cut_short_are_packed_the_next_time(yard, a):
    attempt = a.start()
    attempt.sh("echo 1 > new.txt")

    async def cut_short():
        packing = asyncio.create_task(attempt.target.pack(None, final=False, max_bytes=limits.MIB))
        while not list((a.root / "outbox").iterdir()):
            await asyncio.sleep(0)
        packing.cancel()
        await asyncio.wait([packing])
        return packing.cancelled()

    assert yard.run(cut_short())
    assert changed(attempt.save().work.repositories[0].task_changes) == ["new.txt"]


def test_a_stored_one_counts_though_its_runtime_died_while_it_tidied_up(yard, a):
    stored = a.start().save(final=True)
    (a.root / "outbox" / stored.id).mkdir()
    yard.machine("a").upload(stored.id)
    assert not list((a.root / "outbox").iterdir())


def test_a_refused_upload_is_never_taken_for_saved(yard, a):
    packed = a.start().pack(None, final=True, max_bytes=limits.MIB)
    yard.store.refusals = [grpc.StatusCode.DATA_LOSS]
    with pytest.raises(NotSaved, match="The store says no"):
        a.upload(packed.id)
    with pytest.raises(NotSaved, match="no such checkpoint"):
        a.upload(packed.id)


@pytest.mark.parametrize("refusal", [NO_ROOM, ResourceExhausted("Too many calls.", "TOO_MANY_CALLS")])
def test_an_upload_waits_out_a_refusal_that_passes(yard, a, refusal):
    packed = a.start().pack(None, final=True, max_bytes=limits.MIB)
    yard.store.refusals = [refusal] * 2
    a.upload(packed.id)
    assert packed.id in yard.store.checkpoints


def test_one_that_never_finds_room_does_not_hold_its_result_back_for_ever(yard, a, monkeypatch):
    monkeypatch.setattr(store, "_WAIT_FOR_ROOM_SECONDS", 0)
    packed = a.start().pack(None, final=True, max_bytes=limits.MIB)
    yard.store.refusals = [NO_ROOM]
    with pytest.raises(NotSaved, match="disk is full"):
        a.upload(packed.id)


def test_a_whole_one_is_never_passed_over_for_want_of_its_base(a, b, project, tmp_path):
    checkpoint = a.work("echo 1 > greeting.txt", project)
    project.path.rename(tmp_path / "away")
    Repository(project.path, {"unrelated": "x"})
    with pytest.raises(FilesError, match="which the work in project builds on"):
        b.start(project, checkpoints=[checkpoint])
