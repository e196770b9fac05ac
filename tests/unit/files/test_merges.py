"""Inputs: work that flows from one line into another."""

import pytest

from taskyard.runtime_agent.files import FilesError
from taskyard.v1.task_pb2 import FAILURE_CAUSE_CONFLICT
from tests.unit.files.yard import changed


def step(machine, name, script, *repositories, **options):
    return machine.work(script, *repositories, line=name, task=name, **options).work


@pytest.mark.parametrize("scratch", [False, True])
def test_a_join_sees_the_work_of_both_runtimes(a, b, remote, scratch):
    repositories = [] if scratch else [remote]
    top = step(a, "top", "echo top > top", *repositories)
    left = step(a, "left", "cat top > left", *repositories, inputs=[top])
    right = step(b, "right", "cat top > right", *repositories, inputs=[top])
    left.checkpoint_id = ""  # so it can only come from the runtime's own disk

    join = a.start(*repositories, inputs=[left, right], merge_only=True)
    assert (join.sh("cat left right"), join.needs_tool, join.briefing) == ("top\ntop", False, "")
    [share] = join.finish().work.repositories
    assert (changed(share.task_changes), changed(share.total_changes)) == ([], ["left", "right", "top"])
    again = a.start(*repositories, task="task-2", inputs=[left, right], continue_local=True)
    assert again.commit() == share.head_commit


def test_a_new_line_takes_the_latest_base_of_its_inputs(a, b, project):
    old = step(a, "old", "echo 1 > one", project)
    base = project.commit({"news": "x"})
    new = step(a, "new", "echo 2 > two", project)
    project.commit({"later": "x"})
    [share] = b.work("test ! -e later", project, inputs=[old, new]).work.repositories
    assert (share.base_commit, changed(share.total_changes)) == (base, ["one", "two"])


def test_conflicts_go_to_the_agent_on_any_runtime_and_markers_fail(a, b, remote):
    inputs = [step(a, name, f"echo {name} > grüße.txt; touch {name}", remote) for name in ("x", "y", "z")]
    join = a.start(remote, inputs=inputs, merge_only=True)
    assert join.needs_tool
    assert join.briefing.endswith("- grüße.txt")
    assert {"x", "y", "z"} <= set(join.sh("cat grüße.txt").split())
    with pytest.raises(FilesError, match=r"Conflict markers are left in grüße\.txt") as caught:
        join.commit()
    assert caught.value.cause == FAILURE_CAUSE_CONFLICT

    retry = b.start(
        remote, task="task-2", inputs=inputs, merge_only=True, checkpoints=[join.save(final=True)]
    )
    assert retry.needs_tool
    retry.sh("echo xyz > grüße.txt")
    retry.finish()
    for work in inputs:
        retry.sh(f"git merge-base --is-ancestor {work.commit} HEAD")
    assert b.start(remote, task="task-3", inputs=inputs, continue_local=True).briefing == ""


def test_a_conflict_without_markers_is_named_too(a, remote):
    inputs = [step(a, "x", "rm greeting.txt", remote), step(a, "y", "echo hi > greeting.txt", remote)]
    join = a.start(remote, inputs=inputs, merge_only=True)
    assert join.needs_tool
    assert join.briefing.endswith("- greeting.txt")


def test_a_half_done_merge_is_concluded_and_its_conflicts_are_named(a, project):
    first = a.start(project)
    first.sh("git switch -qc side; echo a > greeting.txt; git commit -qam a; git switch -q -")
    first.sh("echo b > greeting.txt; git commit -qam b; ! git merge side")
    first.close()
    second = a.start(project, attempt=2, continue_local=True)
    assert second.sh("git status --porcelain") == ""
    assert second.briefing.endswith("- greeting.txt")


def test_uncommitted_work_of_an_input_and_of_the_line_both_survive_a_merge(a, b, remote):
    unfinished = b.start(remote, line="other", task="other")
    unfinished.sh("echo 1 > theirs")
    own = a.start(remote)
    own.sh("echo 2 > ours")
    own.close()
    merged = a.start(remote, task="task-2", continue_local=True, inputs=[unfinished.save().work])
    assert merged.sh("cat theirs ours") == "1\n2"


def test_a_reviewer_sees_only_its_inputs_and_changes_nothing(a, project):
    draft = step(a, "draft", "echo 1 > one", project)
    review = a.start(project, inputs=[draft], review_only=True)
    review.sh("echo scribble > one; git commit -qam scribble; touch notes")
    checkpoint = review.finish()
    assert checkpoint.work.commit == draft.commit
    assert not project.git("branch", "--list", "taskyard/line-1")

    other = step(a, "other", "echo 2 > two", project)
    options = {"review_only": True, "continue_local": True, "checkpoints": [checkpoint]}
    again = a.start(project, task="task-2", inputs=[other], **options)
    assert again.sh("test ! -e one; git rev-parse HEAD") == other.commit


def test_an_input_that_cannot_be_had_fails_with_the_reason(yard, a, b):
    work = step(a, "first", "echo 1 > one")
    yard.store.checkpoints.clear()
    with pytest.raises(FilesError, match="Cannot get the work of task first: There is no such checkpoint"):
        b.start(inputs=[work])
    work.repositories[0].head_commit = "--all"
    with pytest.raises(FilesError, match="no commit"):
        b.start(inputs=[work])


def test_an_input_in_a_repository_that_the_task_lacks_is_mentioned(a, project):
    assert "also changed project" in a.start(inputs=[step(a, "first", "touch one", project)]).told


def test_a_rerun_elsewhere_finds_a_start_that_the_rejected_task_rewrote(a, b, remote):
    a.work("echo 1 > one", remote)
    rejected = a.work("git reset -q --hard HEAD^; touch two", remote, task="task-2", continue_local=True).work
    rejected.repositories[0].head_commit = rejected.repositories[0].start_commit
    assert b.start(remote, line="rerun", inputs=[rejected]).sh("test ! -e two; cat one") == "1"
