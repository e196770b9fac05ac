"""An issue's files from a stop to the base branch, with a real runtime and real git."""

import re

import pytest

from tests.support.repository import Repository
from tests.support.terminal import Terminal
from tests.support.waiting import eventually


@pytest.fixture
def project(workspace):
    workspace.runtime()
    return workspace.repository()


@pytest.fixture
def clone(workspace, project):
    clone = Repository(workspace.folder / "clone", files={})
    clone.git("pull", "--quiet", project, "main")
    clone.git("config", "user.name", "User")
    clone.git("config", "user.email", "user@example.invalid")
    return clone


def test_capped_work_is_seen_continued_checked_rerun_taken_back_and_merged(workspace, project, clone):
    source = """
        if run == 1: write("half", "1"); usage(100, 0); gate()
        if run == 2: write("wrong", "2")
        if run == 3: write("done", "3")
        if run == 4: write("done", "afresh"); write("unwanted", "4")
        result("Done.")
    """
    script, taskyard = workspace.agent(source=source), Terminal(workspace)
    taskyard("run Work --check 'ls done' --max-tokens 50 --repo", project, code=1)
    eventually(lambda: workspace.issue("1").branches)
    assert "unfinished" in taskyard("issue checkout 1 --branch peek", cwd=clone.path).out
    assert "half" in clone.files("peek")

    taskyard("issue continue 1 --raise-cap")
    taskyard("issue wait 1")
    assert "No such file" in script.runs[2].prompt
    commit = workspace.issue("1").work.commit
    assert f"The check passed at {commit[:8]}" in taskyard("issue diff 1").out

    advice = re.search("taskyard (issue take .*)", taskyard("issue rerun 1").out)[1]
    assert taskyard.json("issue wait 1")["work"]["commit"] != commit
    taskyard(advice)
    assert (taskyard.json("issue wait 1")["work"]["commit"], len(script.runs)) == (commit, 4)

    assert "approve it" in taskyard("issue merge 1", cwd=clone.path, code=1).err
    taskyard("issue approve 1")
    assert len(taskyard.json("issue list --unmerged")) == 1
    assert "merged into main" in taskyard("issue merge 1", cwd=clone.path).out
    assert (clone.git("rev-parse", "main"), taskyard.json("issue list --unmerged")) == (commit, [])


def test_a_mentions_branch_is_taken_in_and_a_merge_that_cannot_be_made_changes_nothing(
    workspace, project, clone
):
    workspace.agent(source="write('greeting.txt' if run == 1 else 'tweak', 'theirs\\n'); result('Done.')")
    taskyard = Terminal(workspace)
    taskyard(
        "apply -f -", input="{kind: Workflow, name: one, approval: true, nodes: [{id: a, agent: coder}]}"
    )
    taskyard("run Work --workflow one --repo", project)
    taskyard("issue comment 1 '@coder also tweak this'")
    taskyard(re.search("taskyard (issue take .*)", taskyard("issue wait 1").out)[1])
    taskyard("issue wait 1")
    assert "leaves out" not in taskyard("issue approve 1").out

    (clone.path / "greeting.txt").write_text("mine\n")
    assert "uncommitted changes" in taskyard("issue merge 1", cwd=clone.path, code=1).err
    head = clone.commit({})
    clone.git("switch", "--quiet", "--create", "elsewhere")
    assert "conflicts with main in greeting.txt" in taskyard("issue merge 1", cwd=clone.path, code=1).err
    assert (clone.git("rev-parse", "main"), clone.git("status", "--short", "--branch")) == (
        head,
        "## elsewhere",
    )

    commit = workspace.issue("1").work.commit
    clone.git("switch", "--quiet", "main")
    clone.git("merge", "--quiet", "--strategy-option=ours", "--no-edit", commit)
    assert "tweak" in clone.files("main")
    assert taskyard.json("issue list --unmerged", cwd=clone.path) == []
    assert "already in main" in taskyard("issue merge 1", cwd=clone.path).out
