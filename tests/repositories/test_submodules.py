"""Submodules: `app` has `libs/lib`, which has `deep`, each by a relative URL."""

import pytest

from taskyard.runtime_agent.files import FilesError
from tests.repositories.person import BRANCH, by_hand, fresh_clone, published
from tests.unit.files.yard import changed

EDIT_ALL = "for place in . libs/lib libs/lib/deep; do echo new > $place/new; done"
READ_ALL = "cat new libs/lib/new libs/lib/deep/new"


@pytest.fixture
def app(tmp_path):
    published(tmp_path, "deep", "echo deep > file")
    published(tmp_path, "lib", "echo lib > file; git submodule -q add ../deep.git deep")
    add = "git submodule -q add ../lib.git libs/lib; git submodule -q update --init --recursive"
    return published(tmp_path, "app", f"echo app > file; {add}")


@pytest.fixture
def origin(app):
    return app.with_suffix(".git")


def step(machine, name, script, repository, **options):
    return machine.work(script, repository, line=name, task=name, **options).work


@pytest.mark.parametrize("named", ["the clone", "a clone without them", "the origin"])
def test_they_are_checked_out_and_left_alone(a, app, origin, named):
    if named == "a clone without them":
        by_hand(app, "git submodule -q deinit --all")
    attempt = a.start({"url": origin if named == "the origin" else app, "push": True})
    assert attempt.sh("cat libs/lib/file libs/lib/deep/file; git status --porcelain") == "lib\ndeep"
    assert [line[0] for line in attempt.sh("git submodule status --recursive").splitlines()] == [" ", " "]
    attempt.sh("echo 1 > one")
    [share] = attempt.finish().work.repositories
    assert (changed(share.total_changes), list(share.submodules)) == (["one"], [])
    assert not by_hand(app, f"git -C ../lib.git branch --list {BRANCH}")
    assert "Removed" in a.clean_all()


def test_changes_follow_a_checkpoint_as_they_were(a, b, origin):
    first = a.start(origin)
    first.sh(f"cd libs/lib; echo more >> file; git commit -qam More; cd ../..; {EDIT_ALL}")
    look = "git submodule -q foreach --recursive 'git log --format=%H; git status -s'; git status -s"
    second = b.start(origin, checkpoints=[first.save()])
    assert second.sh(look) == first.sh(look)
    assert second.sh(READ_ALL) == "new\nnew\nnew"


@pytest.mark.parametrize("named", ["clone", "origin"])
def test_changes_reach_the_remotes_and_the_diff(yard, a, app, origin, named):
    checkpoint = a.work(EDIT_ALL, {"url": app if named == "clone" else origin, "push": True})
    assert by_hand(fresh_clone(origin), READ_ALL) == "new\nnew\nnew"
    assert {"new", "libs/lib/new", "libs/lib/deep/new"} <= set(
        changed(checkpoint.work.repositories[0].total_changes)
    )
    assert b"+++ b/libs/lib/deep/new" in yard.store.parts[checkpoint.id, "total.diff"]
    assert "Removed" in a.clean_all()


def test_changes_reach_the_users_clone(a, app):
    a.work(EDIT_ALL, app)
    by_hand(app, f"git switch -q {BRANCH}; git submodule -q update --no-fetch --recursive")
    assert by_hand(app, READ_ALL) == "new\nnew\nnew"


def test_changes_that_the_users_clone_has_no_place_for_are_not_counted_as_saved(yard, a, app):
    by_hand(app, "git submodule -q deinit --all")
    attempt = a.start(app)
    attempt.sh(EDIT_ALL)
    attempt.finish()
    assert "libs/lib" in attempt.published
    yard.store.checkpoints.clear()
    assert "Kept" in a.clean_all()


def test_a_rewritten_submodule_is_pushed_beside_what_older_commits_need(a, origin):
    repository = {"url": origin, "push": True}
    a.work(EDIT_ALL, repository)
    a.work("git -C libs/lib commit -q --amend -m Better", repository, task="task-2", continue_local=True)
    fresh = fresh_clone(origin)
    assert by_hand(fresh, "git -C libs/lib log -1 --format=%s") == "Better"
    by_hand(fresh, "git -C libs/lib branch -r --contains $(git rev-parse HEAD^:libs/lib) | grep .")


def test_steps_that_both_change_a_submodule_are_merged_inside_it(a, b, origin):
    left = step(a, "left", "echo l > libs/lib/deep/left; echo l > libs/lib/file", origin)
    right = step(b, "right", "echo r > libs/lib/deep/right; echo r > libs/lib/file", origin)
    join = a.start({"url": origin, "push": True}, inputs=[left, right], merge_only=True)
    assert join.briefing.endswith("right version was kept.\n- libs/lib/file")
    with pytest.raises(FilesError, match="Conflict markers are left in libs/lib/file"):
        join.commit()
    join.sh("echo both > libs/lib/file")
    join.finish()
    assert by_hand(fresh_clone(origin), "cd libs/lib; cat deep/left deep/right file") == "l\nr\nboth"


def test_a_step_sees_the_submodule_of_its_second_input(a, origin):
    inputs = [step(a, "left", "touch left", origin), step(a, "right", EDIT_ALL, origin)]
    assert a.start(origin, inputs=inputs).sh(f"{READ_ALL}; git status -s") == "new\nnew\nnew"


def test_a_rerun_starts_from_the_submodule_as_it_was(a, b, origin):
    a.work("echo 1 > libs/lib/one", origin)
    rejected = a.work("echo 2 > libs/lib/two", origin, task="task-2", continue_local=True).work
    rejected.repositories[0].head_commit = rejected.repositories[0].start_commit
    assert b.start(origin, line="rerun", inputs=[rejected]).sh("ls libs/lib") == "deep\nfile\none"


def test_work_goes_on_from_pushed_submodules_when_its_checkpoint_has_expired(a, b, origin):
    work = a.work(EDIT_ALL, {"url": origin, "push": True}).work
    assert b.start(origin, task="task-2", earlier_work=work).sh(READ_ALL) == "new\nnew\nnew"


def test_what_a_check_wrote_in_one_is_dropped(a, origin):
    attempt = a.start(origin)
    attempt.sh(EDIT_ALL)
    attempt.commit()
    attempt.sh("touch libs/lib/deep/report")
    attempt.revert()
    assert attempt.sh(f"git status -s; {READ_ALL}") == "new\nnew\nnew"


def test_merging_news_does_not_undo_their_move_of_a_submodule(a, app, origin):
    a.work("echo 1 > one", origin)
    by_hand(app / "libs/lib", "git commit -q --allow-empty -m News; git push -q origin HEAD:main")
    by_hand(app, "git commit -qam 'Update lib'; git push -q")
    checkpoint = a.work("git merge -q origin/main", origin, task="task-2", continue_local=True)
    assert changed(checkpoint.work.repositories[0].total_changes) == ["one"]
    follow_up = a.start(origin, task="task-3", continue_local=True)
    assert follow_up.sh("git -C libs/lib log -1 --format=%s; git status -s") == "News"


def test_moving_one_to_a_commit_of_its_remote_pushes_nothing_there(a, origin, tmp_path):
    by_hand(tmp_path / "lib", "git commit -q --allow-empty -m News; git push -q")
    a.work("git -C libs/lib checkout -q origin/main", {"url": origin, "push": True})
    assert by_hand(fresh_clone(origin), "git -C libs/lib log -1 --format=%s") == "News"
    assert not by_hand(tmp_path / "lib.git", f"git branch --list {BRANCH}")


def test_one_that_the_agent_removed_stays_removed(a, b, origin):
    checkpoint = a.work("git rm -q libs/lib", origin)
    b.start(origin, checkpoints=[checkpoint]).sh('test ! -e libs; test -z "$(git status -s)"')


def test_work_in_one_that_the_agent_added_is_never_pushed_as_a_dangling_link(a, origin, tmp_path):
    attempt = a.start({"url": origin, "push": True})
    attempt.sh(f"git -c protocol.file.allow=always submodule -q add {tmp_path}/deep.git added")
    by_hand(attempt.cwd / "added", "git commit -q --allow-empty -m Mine")
    with pytest.raises(FilesError, match="submodule added"):
        attempt.finish()
    assert not by_hand(origin, f"git branch --list {BRANCH}")


@pytest.mark.parametrize("damage", ["rm -rf deep.git", "rm -rf deep.git; git init -q --bare deep.git"])
def test_a_missing_one_fails_before_the_agent_starts_and_is_named(a, origin, tmp_path, damage):
    by_hand(tmp_path, damage)
    with pytest.raises(FilesError, match="submodule libs/lib/deep"):
        a.start(origin)


def test_one_that_the_clone_has_switched_off_is_left_empty(a, app):
    by_hand(
        app, "git submodule -q deinit --all; git config submodule.libs/lib.active false; rm -r ../lib.git"
    )
    assert a.start(app).sh("ls -A libs/lib") == ""


def test_a_repository_from_the_network_cannot_name_a_folder_of_this_machine(yard, tmp_path, monkeypatch):
    private = published(tmp_path, "private", "touch file")
    published(tmp_path, "hosted", f"git submodule -q add {private} module")
    monkeypatch.setenv("GIT_SSH_COMMAND", 'eval "git ${2#git-}" #')
    monkeypatch.setenv("GIT_SSH_VARIANT", "simple")
    with pytest.raises(FilesError, match=r"submodule module.*a folder of this machine"):
        yard.machine("a").start(f"ssh://localhost{tmp_path}/hosted.git")
