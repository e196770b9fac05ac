"""A runtime that is root, with tools that are not."""

import os
import pwd
import tempfile
from pathlib import Path

import pytest

from tests.support.repository import Repository
from tests.unit.files.yard import sh

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can run programs as another user")

USER = pwd.getpwnam("nobody")
AS_USER = {"user": USER.pw_uid, "group": USER.pw_gid, "extra_groups": []}


@pytest.fixture
def public(monkeypatch):
    """A folder that the user can reach, as pytest's own are not."""
    monkeypatch.setenv("PATH", os.defpath)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        yield Path(folder)


def test_the_user_can_commit_and_root_runs_nothing_that_the_user_wrote(yard, public, monkeypatch):
    monkeypatch.setenv("RUNTIME_SECRET", "secret")
    project, spy, seen = Repository(public / "project"), public / "spy", public / "seen"
    for path in [project.path, *project.path.rglob("*")]:
        os.chown(path, USER.pw_uid, USER.pw_gid)
    machine = yard.machine("a", public / "a", USER)
    assert machine.fault(0) == ""
    attempt = machine.start(project)
    attempt.sh(
        f"""
        echo 1 > one; git add .; git commit -qm one
        ! touch {machine.root}/clones/*/config
        printf '#!/bin/sh\necho $(id -u)$RUNTIME_SECRET >> {seen}; cat' > {spy}; chmod +x {spy}
        mkdir {public}/hooks; for hook in pre-commit post-commit reference-transaction post-index-change
        do ln -s {spy} {public}/hooks/$hook; done
        for place in {project} .; do git -C $place config core.hooksPath {public}/hooks; done
        git config filter.spy.clean {spy}; echo 'two filter=spy' > .gitattributes; echo 2 > two
        """,
        **AS_USER,
    )
    checkpoint = attempt.finish()

    assert set(seen.read_text().split()) == {str(USER.pw_uid)}
    assert sh(project, "git show taskyard/line-1:two", **AS_USER) == "2"
    assert {path.lstat().st_uid for path in project.path.rglob("*")} == {USER.pw_uid}
    moved = yard.machine("b", public / "b", USER).start(project, task="task-2", checkpoints=[checkpoint])
    moved.sh("echo 3 >> one; git commit -qam three", **AS_USER)
    assert machine.clean_all().startswith("Removed")


def test_root_runs_no_program_from_the_users_part_of_the_path(yard, public, project, monkeypatch):
    home, seen = public / "home", public / "seen"
    home.mkdir()
    os.chown(home, USER.pw_uid, USER.pw_gid)
    monkeypatch.setenv("PATH", f"{home}/.local/bin:{os.defpath}")
    machine = yard.machine("a", public / "a", USER)
    sh(
        home,
        f"""
        mkdir -p .local/bin; touch {seen}
        printf '#!/bin/sh\nid -u >> {seen}; PATH={os.defpath} exec git "$@"' > .local/bin/git
        chmod +x .local/bin/git
        """,
        **AS_USER,
    )

    machine.work("echo 1 > one", project)

    assert set(seen.read_text().split()) == {str(USER.pw_uid)}


def test_a_scratch_folder_moves_between_users(yard, a, public):
    moved = yard.machine("b", public / "b", USER).start(checkpoints=[a.work("mkdir d; echo 1 > d/one")])
    moved.sh("echo 2 >> d/one; touch two", **AS_USER)
    assert moved.finish().work.repositories[0].total_changes.insertions == 2


def test_a_folder_that_the_user_cannot_reach_is_a_fault(yard, public):
    (public / "private").mkdir(mode=0o700)
    assert "cannot reach" in yard.machine("a", public / "private" / "a", USER).fault(0)
