"""One path that cannot be saved costs no other."""

import os
import pwd
import tempfile
from pathlib import Path

import pytest

from tests.repositories.person import BRANCH
from tests.support.repository import Repository
from tests.unit.files.yard import changed


@pytest.fixture
def unprivileged(yard, monkeypatch):
    """A machine whose tools are not root, who can read anything, and the options to run a script as them."""
    if os.geteuid():
        yield yard.machine("a"), {}
        return
    user = pwd.getpwnam("nobody")
    monkeypatch.setenv("PATH", os.defpath)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        machine = yard.machine("a", Path(folder) / "a", user)
        yield machine, {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}


@pytest.mark.parametrize(
    ("script", "path"),
    [
        ("echo x > locked; chmod 0 locked", "locked"),
        ("echo x > greeting.txt; chmod 0 greeting.txt", "greeting.txt"),
        ("mkdir git~1; echo x > git~1/f", "git~1/f"),
        ("mkdir shut; echo x > shut/f; chmod 0 shut", "shut/"),
        ("mkdir dim; echo x > dim/f; chmod 444 dim", "dim/f"),
        ("rm greeting.txt; mkfifo greeting.txt", "greeting.txt"),
    ],
)
def test_the_rest_is_saved_the_path_is_named_and_the_folder_is_kept(unprivileged, project, script, path):
    machine, as_user = unprivileged
    attempt = machine.start(project)
    attempt.sh(f"echo 1 > a; echo 2 > z; rm README.md; {script}", **as_user)
    assert changed(attempt.save().work.repositories[0].task_changes) == ["README.md", "a", "z"]
    attempt.commit()
    attempt.revert()
    [share] = attempt.finish().work.repositories

    assert project.git("diff", "--name-only", "main", BRANCH).split() == ["README.md", "a", "z"]
    assert list(share.unsaved_paths) == [path]
    assert path in attempt.published
    assert path in machine.clean_all()
    assert (attempt.cwd / path.partition("/")[0]).exists()
    machine.start(project, task="task-2", continue_local=True).finish()


def test_an_unreadable_folder_that_git_ignores_is_no_loss(unprivileged, project):
    machine, as_user = unprivileged
    attempt = machine.start(project)
    attempt.sh("mkdir build; chmod 0 build", **as_user)
    assert not attempt.finish().work.repositories[0].unsaved_paths


def test_a_file_outside_the_checkouts_is_named(a, project, tmp_path):
    attempt = a.start(project, Repository(tmp_path / "library"))
    attempt.sh("echo 1 > project/one; echo 2 > NOTES.md")
    attempt.finish()
    assert "NOTES.md" in attempt.published
