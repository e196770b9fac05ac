"""Opening a line's folder, committing in it, and mending it."""

import asyncio
import shutil

import pytest

from taskyard.runtime_agent.files import DiskFault, FilesError, programs
from taskyard.v1.task_pb2 import FAILURE_CAUSE_REPOSITORY
from tests.support.processes import is_alive
from tests.support.repository import Repository
from tests.support.waiting import eventually
from tests.unit.files.yard import assignment, changed, sh

BRANCH = "taskyard/line-1"


def test_the_branch_appears_and_the_users_checkout_is_untouched(a, project):
    (project.path / "greeting.txt").write_text("the user's draft\n")
    before = project.git("status", "--porcelain", "--branch")
    work = a.work("test $(cat greeting.txt) = hello; echo new > new.txt", project).work

    assert project.show(BRANCH, "new.txt") == "new"
    assert project.git("log", "-1", "--format=%H %s", BRANCH) == f"{work.commit} Do task-1"
    assert project.git("status", "--porcelain", "--branch") == before
    assert work.repositories[0].base_commit == project.git("rev-parse", "main")


def test_a_line_keeps_its_base_while_new_lines_see_new_commits(a, project):
    first = a.work("echo 1 > one", project).work.repositories[0]
    latest = project.commit({"news": "x"})
    follow_up = a.work("test ! -e news; echo 2 > two", project, task="task-2", continue_local=True)
    other = a.work("test -e news", project, task="task-3", line="line-2")

    [share] = follow_up.work.repositories
    assert (share.base_commit, share.start_commit) == (first.base_commit, first.head_commit)
    assert (changed(share.task_changes), changed(share.total_changes)) == (["two"], ["one", "two"])
    assert other.work.repositories[0].base_commit == latest


def test_work_starts_from_the_base_branch_or_a_detached_head(a, project):
    project.git("switch", "--quiet", "--create", "develop")
    develop = project.commit({"develop": "x"})
    project.git("switch", "--quiet", "--detach", "main")
    detached = project.commit({"detached": "x"})

    assert a.start({"url": project, "base_branch": "develop"}).sh("git rev-parse HEAD") == develop
    assert a.start(project, line="line-2").sh("git rev-parse HEAD origin/develop").split() == [
        detached,
        develop,
    ]
    with pytest.raises(FilesError, match="no branch 'absent'"):
        a.start({"url": project, "base_branch": "absent"}, line="line-3")


def test_a_shallow_clone_can_be_worked_on(a, b, project, tmp_path):
    project.commit({"second": "x"})
    project.git("clone", "--quiet", "--depth=1", f"file://{project}", tmp_path / "shallow")
    checkpoint = a.work("git log; echo x > new", tmp_path / "shallow")
    assert b.start(tmp_path / "shallow", checkpoints=[checkpoint]).sh("git rev-list --count HEAD") == "2"


def test_attempts_that_start_together_share_one_clone(yard, a, project):
    folders = yard.together(
        *(a.target.open(assignment(project, line=f"l{n}", task=f"t{n}")) for n in range(5))
    )
    assert [(folder.cwd / "greeting.txt").read_text() for folder in folders] == ["hello\n"] * 5
    assert len(list((a.root / "clones").iterdir())) == 1


def test_an_empty_scratch_folder_needs_no_git(a, programs):
    (programs / "git").unlink()
    assert a.work("true").work.commit
    assert "Git is not installed" in a.fault(0)


@pytest.mark.parametrize("program", ["find", "cp", "rm", "sh", "cat"])
def test_a_runtime_without_a_program_that_it_needs_says_so_and_takes_no_work(a, programs, program):
    assert not a.fault(0)
    (programs / program).unlink()
    assert f"The runtime's PATH lacks {program};" in a.fault(0)


def test_a_scratch_folder_shows_no_git_even_inside_a_repository(yard, project):
    machine = yard.machine("a", project.path / "data")
    machine.work("echo x > note")
    assert machine.start(continue_local=True).sh("ls -A; ! git rev-parse") == "note"


@pytest.mark.parametrize(
    "url", ["{tmp}/absent", "{tmp}", "--upload-pack=touch {tmp}/ran", "ext::touch {tmp}/ran"]
)
def test_what_is_no_repository_gets_one_sentence(a, tmp_path, url):
    url = url.format(tmp=tmp_path)
    with pytest.raises(FilesError, match=r"^Cannot fetch [^\n]+\.$") as caught:
        a.start({"name": "x", "url": url})
    assert url in str(caught.value)
    assert caught.value.cause == FAILURE_CAUSE_REPOSITORY
    assert not (tmp_path / "ran").exists()
    assert a.start().cwd.is_dir()


@pytest.mark.parametrize("name", ["..", ".git", "a/b", ""])
def test_a_name_cannot_leave_the_lines_folder(a, project, name):
    with pytest.raises(FilesError, match="cannot be a folder's name"):
        a.start({"name": name, "url": project})


def test_work_under_way_goes_on_when_the_repository_is_away_but_new_work_does_not_start(a, project, tmp_path):
    a.work("echo 1 > one", project)
    project.path.rename(tmp_path / "away")
    assert "goes on with the copy" in a.start(project, task="task-2", continue_local=True).told
    with pytest.raises(FilesError, match="no such folder"):
        a.start(project, line="line-2")


def test_a_fetch_that_hangs_is_ended(yard, tmp_path, monkeypatch):
    pids = tmp_path / "pids"
    monkeypatch.setenv("GIT_SSH_COMMAND", f"echo $$ > {pids}; sleep 100 #")
    monkeypatch.setenv("GIT_SSH_VARIANT", "simple")
    a = yard.machine("a")

    async def cancel_once_it_hangs():
        opening = asyncio.create_task(a.target.open(assignment("ssh://localhost/x")))
        await asyncio.to_thread(eventually, lambda: pids.exists() and pids.read_text())
        opening.cancel()
        await asyncio.wait([opening])

    yard.run(cancel_once_it_hangs())
    eventually(lambda: not is_alive(int(pids.read_text())))
    monkeypatch.setattr(programs, "PATIENCE_SECONDS", 1)
    with pytest.raises(FilesError, match="did not end"):
        a.start("ssh://localhost/x")


def test_a_fetch_outlasts_a_passing_network_failure(yard, project, tmp_path, monkeypatch):
    failed = tmp_path / "failed"
    fails_once = f"test -e {failed} || {{ touch {failed}; echo Connection reset >&2; exit 1; }}"
    monkeypatch.setenv("GIT_SSH_COMMAND", f"{fails_once}; git upload-pack {project} #")
    monkeypatch.setenv("GIT_SSH_VARIANT", "simple")
    assert yard.machine("a").start("ssh://localhost/x").sh("cat greeting.txt") == "hello"
    assert failed.exists()


def test_a_password_in_a_url_is_not_repeated():
    assert programs.without_password("at https://me:s3cret@host/a@b") == "at https://host/a@b"


@pytest.mark.parametrize(
    "wandering",
    [
        "git switch -qc mine; echo 2 > two",
        "git switch -q --detach; echo 2 > two; git add .; git commit -qm two",
        "git switch -q --detach HEAD^; echo 2 > two",
        "git switch -q --orphan alone; echo 2 > two",
        "git branch -m renamed; echo 2 > two",
        "echo 2 > two; git add .; git commit -qm two; git rebase --exec false HEAD~2 || true",
        "echo 2 > two; touch $(git rev-parse --git-dir)/index.lock",
        "echo 2 > two; rm .git",
    ],
)
def test_all_work_ends_on_the_branch_wherever_the_agent_went(a, project, wandering):
    a.work(f"echo 1 > one; git add .; git commit -qm one; {wandering}", project)
    assert {"one", "two", "greeting.txt"} <= set(project.files(BRANCH))


@pytest.mark.parametrize(
    "damage",
    [
        "touch $G/index.lock $G/HEAD.lock $G/config.lock $G/refs/heads/taskyard/line-1.lock",
        "touch ../../../../clones/$(ls ../../../../clones)/config.lock",
        "echo junk > $G/index",
        "echo 'gitdir: /gone' > .git",
        "rm $G/objects/info/alternates",
    ],
)
def test_the_next_attempt_mends_what_a_killed_git_left(a, project, damage):
    first = a.start(project)
    first.sh(f"echo draft > draft; G=$(git rev-parse --git-dir); {damage}")
    first.close()
    second = a.start(project, attempt=2, continue_local=True)
    assert (second.sh("git status --porcelain"), second.notices) == ("?? draft", [])
    second.finish()
    assert project.show(BRANCH, "draft") == "draft"


def test_a_lost_folder_comes_back_with_commits_that_are_newer_than_the_checkpoint(a, project):
    first = a.start(project)
    checkpoint = first.save()
    first.sh("echo 1 > one; git add .; git commit -qm one")
    first.close()
    shutil.rmtree(first.cwd)
    second = a.start(project, attempt=2, continue_local=True, checkpoints=[checkpoint])
    assert second.sh("cat one; git status --porcelain") == "1"


def test_the_data_folder_can_be_moved(yard, a, project, tmp_path):
    a.work("echo 1 > one", project)
    moved = yard.machine("a", a.root.rename(tmp_path / "moved"))
    assert moved.start(project, continue_local=True).sh("git status --porcelain; cat one") == "1"


def test_set_up_is_due_once_for_each_command_and_folder(a, b, project):
    first = a.start({"url": project, "setup": "make"})
    [setup] = first.setups
    assert (setup.command, setup.cwd) == ("make", first.cwd)
    first.set_up(setup)
    checkpoint = first.finish()

    again = a.start({"url": project, "setup": "make"}, continue_local=True)
    assert not again.setups
    again.close()
    assert a.start({"url": project, "setup": "make all"}, continue_local=True).setups
    assert b.start({"url": project, "setup": "make"}, checkpoints=[checkpoint]).setups


def test_what_a_check_wrote_is_dropped(a, project):
    attempt = a.start(project)
    attempt.sh("echo 1 > one")
    attempt.commit()
    attempt.sh("echo 2 > one; touch report; mkdir build; touch build/cache")
    attempt.revert()
    assert attempt.sh("cat one; git status --porcelain --ignored") == "1\n!! build/"


def test_a_fresh_session_is_told_what_was_done(a, project):
    attempt = a.start(project)
    assert attempt.progress() == ""
    attempt.sh("echo 1 > one; git add .; git commit -qm 'Add one'; echo 2 > two")
    assert {"- one (+1 -0)", "- two (+1 -0)", "- Add one"} <= set(attempt.progress().splitlines())


def test_several_repositories_are_subfolders(yard, a, b, project, tmp_path):
    library = Repository(tmp_path / "library")
    checkpoint = a.work("echo 1 > project/one; echo 2 > library/two", project, library)

    assert (project.show(BRANCH, "one"), library.show(BRANCH, "two")) == ("1", "2")
    assert b"+++ b/library/two" in yard.store.parts[checkpoint.id, "task.diff"]
    follow_up = b.start(project, library, task="task-2", checkpoints=[checkpoint])
    assert "project/, library/" in follow_up.briefing
    assert follow_up.commit() == checkpoint.work.commit
    follow_up.sh("echo 3 > library/two")
    assert follow_up.commit() != checkpoint.work.commit


def test_a_disk_that_cannot_work_says_why(yard, a, tmp_path):
    assert a.fault(0) == ""
    assert "is full" in a.fault(2**60)
    gone = yard.machine("gone", tmp_path / "unmounted" / "files")
    assert "No such file or directory" in gone.fault(0)
    with pytest.raises(FileNotFoundError):
        gone.start()


def test_a_disk_that_fills_under_git_is_the_machines_fault_and_not_the_tasks(a, project, programs):
    (programs / "git").unlink()
    sh(
        programs,
        "printf '#!/bin/sh\necho fatal: write: No space left on device >&2; exit 128' >git; chmod +x git",
    )
    with pytest.raises(DiskFault, match="No space left"):
        a.start(project)
    assert "No space left" in a.fault(0)
