"""Issues that build on each other, with real runtimes and real git."""

import functools

import pytest

from taskyard.v1.issue_pb2 import ISSUE_STATUS_REVIEW_PENDING
from tests.support.waiting import eventually

# An issue's title names the files that its first run writes. Rework begins anew, on the newest base.
_SCRIPT = """
    import re
    session()
    note("found", sorted(path.name for path in Path().glob("*.txt")))
    if "Use another name" in prompt:
        git("reset", "--hard", "--quiet", "origin/main")
        write("renamed.txt", "new\\n")
    elif "Split" in prompt and "Write " not in prompt and not resumed:
        write("plan.txt", "plan\\n")
        number = re.search(r"# Issue (\\d+)", prompt)[1]
        for name in ("left", "right"):
            taskyard("issue", "create", f"Write {name}.txt", "--parent", number)
    elif not resumed:
        write(re.search(r"Write (\\S+)", prompt)[1], "old\\n")
    result("Done.")
"""


@pytest.fixture
def script(workspace):
    workspace.runtime("a", slots=1)
    workspace.runtime("b", slots=1)
    return workspace.agent("coder", _SCRIPT)


def in_review(workspace, number, but_not=""):
    return eventually(
        lambda: workspace.issue(str(number)),
        lambda issue: (
            issue.status == ISSUE_STATUS_REVIEW_PENDING and issue.settled and issue.work.commit != but_not
        ),
    )


def changed(workspace, number):
    work, patch = workspace.client.diff(issue=number)
    paths = [file.path for file in work.repositories[0].total_changes.files]
    assert patch.count(b"diff --git") == len(paths)
    return paths


def test_a_stack_shows_each_change_once_follows_an_amended_or_rewound_blocker_and_merges_in_order(
    workspace, script
):
    clone = workspace.repository()
    cli = functools.partial(workspace.cli, cwd=clone.path)
    cli("issue", "create", "Write first.txt", "--assign", "coder", "--repo", ".")
    original = in_review(workspace, 1)
    clone.commit({"news.txt": "The base branch moves on.\n"})
    cli("issue", "create", "Write second.txt", "--assign", "coder", "--after", "1", "--stack")
    before = in_review(workspace, 2)
    assert script.runs[1].notes["found"] == ["first.txt", "greeting.txt", "news.txt"]
    assert changed(workspace, 2) == ["second.txt"]
    assert "also holds the work of issue 1" in cli("issue", "diff", "2", "--stat").stdout

    cli("issue", "request-changes", "1", "Use another name.")
    followed = in_review(workspace, 2, but_not=before.work.commit)
    assert (len(script.runs), changed(workspace, 2)) == (3, ["second.txt"])
    clone.git("merge-base", "--is-ancestor", before.work.commit, followed.work.commit)

    for version, name in ((original, "first.txt"), (workspace.issue("1"), "renamed.txt")):
        cli("issue", "rewind", "1", "--to", version.work.task_id)
        followed = in_review(workspace, 2, but_not=followed.work.commit)
        assert {"first.txt", "renamed.txt", "news.txt"} & set(clone.files(followed.work.commit)) == {
            name,
            "news.txt",
        }
        assert changed(workspace, 2) == ["second.txt"]

    cli("issue", "approve", "2")
    assert "builds on issue 1, whose work is not approved" in cli("issue", "merge", "2", check=False).stderr
    cli("issue", "approve", "1")
    cli("issue", "merge", "2")
    texts = [name for name in clone.files("main") if name.endswith(".txt")]
    assert texts == ["greeting.txt", "news.txt", "renamed.txt", "second.txt"]


def test_an_agent_splits_its_issue_and_gets_the_parts_back(workspace, script):
    workspace.create_issue("Split this", assignee="coder")
    eventually(lambda: len(workspace.issue("1").sub_issues) == 2)
    for number in (2, 3):
        in_review(workspace, number)
    workspace.cli("issue", "create", "Write last.txt", "--assign", "coder", "--after", "1")
    workspace.cli("issue", "approve", "2", "3")
    in_review(workspace, 1)
    workspace.cli("issue", "approve", "1")
    in_review(workspace, 4)

    whole = ["left.txt", "plan.txt", "right.txt"]
    assert [run.notes["found"] for run in script.runs] == [[], ["plan.txt"], ["plan.txt"], whole, whole]
    assert (changed(workspace, 1), changed(workspace, 4)) == (whole, ["last.txt"])
