"""Clean-up removes only what is idle, and saved elsewhere or ignored."""

import os
from datetime import timedelta

import pytest

WEEK = timedelta(days=7)


def test_saved_work_goes_by_age_or_for_room_and_comes_back(a, remote):
    checkpoint = a.work("echo 1 > one", remote)
    a.work("echo 2 > two", line="line-2", task="task-2")
    assert a.clean(WEEK, 0) == []

    os.utime(a.root / "lines" / "line-1", (0, 0))
    [sentence] = a.clean(WEEK, 0)
    assert sentence.startswith(f"Removed {a.root}/lines/line-1")
    os.utime(next((a.root / "clones").iterdir()), (0, 0))
    a.clean(WEEK, 2**60)
    assert not list(a.root.glob("*/*"))
    assert a.start(remote, task="task-3", continue_local=True, checkpoints=[checkpoint]).sh("cat one") == "1"


def test_a_folder_that_a_person_put_among_the_lines_is_named_and_left(a):
    a.work("true")
    (a.root / "lines" / "line-1 copy").mkdir()
    os.utime(a.root / "lines" / "line-1 copy", (0, 0))
    assert "line-1 copy: Taskyard did not make it" in a.clean_all()
    assert [path.name for path in (a.root / "lines").iterdir()] == ["line-1 copy"]


def test_unsaved_work_loses_only_its_ignored_files(a, project):
    project.commit({"dist/page.html": "tracked", ".gitignore": "node_modules/\n"})
    repository = {"url": project, "setup": "install"}
    attempt = a.start(repository)
    attempt.sh("mkdir node_modules; touch node_modules/module")
    attempt.set_up(attempt.setups[0])
    attempt.save()
    attempt.sh("echo 1 > one; git add .; git commit -qm unsaved")
    os.utime(next((a.root / "clones").iterdir()), (0, 0))
    assert "a task is running" in a.clean_all()
    assert (attempt.cwd / "node_modules").exists()

    attempt.close()
    assert "project has work that is not saved anywhere else; the ignored files" in a.clean_all()
    assert (
        attempt.sh("git fsck --no-dangling; git status --porcelain --ignored; cat dist/page.html one")
        == "tracked1"
    )
    assert a.start(repository, continue_local=True).setups


@pytest.mark.parametrize(
    ("script", "why"),
    [
        ("echo 1 > greeting.txt; git stash -q", "is not on its branch"),
        ("git switch -qc side; git commit -q --allow-empty -m x; git switch -q -", "is not on its branch"),
        ("git init -q inner; touch inner/file", "remote/inner has work of its own"),
        ("touch ../stray", "no checkpoint covers stray"),
    ],
)
def test_work_that_no_checkpoint_holds_is_kept(a, remote, script, why):
    a.work(script, remote)
    assert why in a.clean_all()
    assert (a.root / "lines" / "line-1").exists()


def test_work_whose_checkpoint_has_expired_is_kept(yard, a):
    a.work("echo 1 > one")
    yard.store.checkpoints.clear()
    assert "not saved anywhere else" in a.clean_all()


def test_work_whose_state_is_unreadable_is_kept_with_its_clone(a, remote):
    a.work("echo 1 > one", remote)
    (a.root / "lines" / "line-1" / "state.json").write_text("")
    os.utime(next((a.root / "clones").iterdir()), (0, 0))
    assert "Removed" not in a.clean_all()


def test_a_published_branch_counts_as_saved_and_work_goes_on_from_it(a, project):
    repository = {"url": project, "no_checkpoints": True}
    attempt = a.start(repository)
    attempt.sh("echo 1 > one")
    attempt.commit()
    attempt.publish(completed=True)
    attempt.close()
    assert a.clean_all().startswith("Removed")
    assert a.start(repository, task="task-2", continue_local=True).sh("cat one") == "1"
