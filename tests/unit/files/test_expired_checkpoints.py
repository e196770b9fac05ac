"""A follow-up whose line has no checkpoint left."""

import pytest

from tests.unit.files.yard import changed

BRANCH = "taskyard/line-1"


def expired(yard, checkpoint):
    yard.store.checkpoints.clear()
    return {"task": "follow-up", "earlier_work": checkpoint.work}


@pytest.mark.parametrize("where", ["the user's clone", "a remote"])
def test_it_goes_on_from_the_published_branch(yard, a, b, project, remote, where):
    repository = {"url": remote, "push": True} if where == "a remote" else project
    attempt = b.start(repository, **expired(yard, a.work("echo 1 > one", repository)))
    assert "goes on from its branch in the repository" in attempt.told
    attempt.sh("cat one > two")
    [share] = attempt.finish().work.repositories
    assert (changed(share.task_changes), changed(share.total_changes)) == (["two"], ["one", "two"])


def test_it_takes_what_a_person_added_to_the_branch(yard, a, b, project):
    checkpoint = a.work("echo 1 > one", project)
    project.git("switch", "--quiet", BRANCH)
    project.commit({"fix": "2"})
    assert b.start(project, **expired(yard, checkpoint)).sh("cat one fix") == "1\n2"


def test_it_finds_the_commit_of_a_deleted_branch(yard, a, b, project):
    checkpoint = a.work("echo 1 > one", project)
    project.git("branch", "--delete", "--force", BRANCH)
    assert b.start(project, **expired(yard, checkpoint)).sh("cat one") == "1"


def test_an_outdated_folder_does_not_pass_for_the_latest_work(yard, a, b, project):
    first = b.work("echo 1 > one", project)
    second = a.work("echo 2 > two", project, task="task-2", checkpoints=[first])
    assert b.start(project, **expired(yard, second)).sh("cat one two") == "1\n2"


@pytest.mark.parametrize("scratch", [False, True])
def test_work_that_is_gone_is_named_to_the_log_and_the_agent(yard, a, b, remote, scratch):
    repositories = [] if scratch else [remote]
    attempt = b.start(*repositories, **expired(yard, a.work("echo 1 > one", *repositories)))
    attempt.sh("test ! -e one")
    assert "The files that task task-1 left in" in attempt.told
    assert "are gone" in attempt.briefing


def test_a_folder_that_still_has_the_work_is_left_as_it_is(yard, a):
    attempt = a.start(**expired(yard, a.work("echo 1 > one")))
    assert (attempt.sh("cat one"), attempt.notices) == ("1", [])
