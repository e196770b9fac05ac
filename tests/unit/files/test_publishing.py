"""Branches in the user's clone, pushes and pull requests."""

import pytest

from taskyard.runtime_agent.files import FilesError
from tests.unit.files.yard import changed, sh

BRANCH = "taskyard/line-1"
PULL_REQUEST = "https://forge.example/project/pull/7"


def tip(path):
    return sh(path, f"git for-each-ref --format='%(objectname)' refs/heads/{BRANCH}")


def follow_up(machine, script, repository):
    attempt = machine.start(repository, task="task-2", continue_local=True)
    attempt.sh(script)
    return attempt, attempt.finish().work


@pytest.fixture
def gh(programs, tmp_path):
    """Opens one pull request, and refuses a second as the real one does. Gives the record of its call."""
    record = tmp_path / "gh-call"
    (programs / "gh").write_text(
        f"""#!/bin/sh
        test -e {record} && printf 'a pull request already exists:\\n{PULL_REQUEST}\\n' >&2 && exit 1
        printf '%s\\n' "$@" > {record}; cat >> {record}; echo {PULL_REQUEST}
        """
    )
    (programs / "gh").chmod(0o755)
    return record


def test_a_branch_that_the_user_has_checked_out_is_left(a, project):
    first = a.work("echo 1 > one", project).work
    project.git("switch", "--quiet", BRANCH)
    attempt, second = follow_up(a, "echo 2 > two", project)

    assert (tip(project), project.git("status", "--porcelain")) == (first.commit, "")
    assert "it is checked out" in attempt.published
    sh(project, attempt.published.split("`")[1])
    assert tip(project) == second.commit


def test_the_users_commits_on_the_branch_are_never_dropped(a, project):
    a.work("echo 1 > one", project)
    theirs = project.git("commit-tree", "-p", BRANCH, "-m", "Fix", f"{BRANCH}^{{tree}}")
    commit_meanwhile = f"git -C {project} update-ref refs/heads/{BRANCH} {theirs}"
    attempt, _ = follow_up(a, f"echo 2 > two; {commit_meanwhile}", project)
    assert tip(project) == theirs
    assert "commits that this work lacks" in attempt.published


def test_a_rewritten_branch_is_replaced_here_and_on_the_origin_and_the_old_work_stays(a, project, remote):
    first = a.work("echo 1 > one", {"url": project, "push": True}).work
    _, second = follow_up(a, "git commit -q --amend -m Better", {"url": project, "push": True})
    assert tip(project) == tip(remote) == second.commit != first.commit
    assert project.git("rev-parse", "refs/taskyard/tasks/task-1") == first.commit


def test_only_completed_work_is_pushed_and_only_where_asked(a, remote):
    assert not a.work("echo 1 > one", remote).work.repositories[0].pushed
    attempt = a.start({"url": remote, "push": True}, task="task-2", continue_local=True)
    commit = attempt.commit()
    attempt.publish(completed=False)
    assert not tip(remote)
    assert attempt.finish().work.repositories[0].pushed
    assert tip(remote) == commit


def test_a_push_never_overwrites_another_persons_commit(a, project, remote):
    a.work("echo 1 > one", {"url": remote, "push": True})
    attempt = a.start({"url": remote, "push": True}, task="task-2", continue_local=True)
    theirs = project.commit({"fix": "x"})
    project.git("push", "--quiet", "--force", "origin", f"HEAD:refs/heads/{BRANCH}")
    with pytest.raises(FilesError, match=f"Cannot push {BRANCH} to .*rejected"):
        attempt.finish()
    assert tip(remote) == theirs

    attempt.close()
    _, work = follow_up(a, "test -e one; test -e fix", {"url": remote, "push": True})
    assert tip(remote) == work.commit


def test_a_retry_can_push_after_an_attempt_that_was_lost_after_its_push(a, b, remote):
    repository = {"url": remote, "push": True}
    lost = a.start(repository)
    lost.sh("echo 1 > one")
    checkpoint = lost.save()
    lost.sh("echo 2 > two")
    lost.commit()
    lost.publish(completed=True)

    work = b.work("echo 3 > three", repository, attempt=2, checkpoints=[checkpoint]).work

    assert tip(remote) == work.commit
    assert changed(work.repositories[0].task_changes) == ["one", "three", "two"]


def test_one_pull_request_is_opened(a, remote, gh):
    repository = {"url": remote, "pull_request": True, "base_branch": "main"}
    a.work("true", repository)
    assert not gh.exists()
    for script in ("echo 1 > one", "echo 2 > two"):
        _, work = follow_up(a, script, repository)
        assert (work.repositories[0].pull_request_url, tip(remote)) == (PULL_REQUEST, work.commit)
    expected = {
        "create",
        f"--head={BRANCH}",
        "--base=main",
        "--title=Do task-2",
        f"--repo={remote}",
        "The answer.",
    }
    assert expected <= set(gh.read_text().splitlines())


def test_without_gh_the_branch_is_still_pushed(a, remote):
    attempt, work = follow_up(a, "echo 1 > one", {"url": remote, "pull_request": True})
    assert "this runtime has no `gh`" in attempt.published
    assert tip(remote) == work.commit
