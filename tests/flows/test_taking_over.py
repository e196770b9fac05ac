"""Taking an issue over, rewinding it and picking among tries, with real runtimes and real git."""

import re

import pytest

from tests.support.repository import Repository
from tests.support.terminal import Terminal
from tests.unit.providers.host import program

# Each run notes the files that it finds, and how git sees them.
LOOK = """
    import os
    session()
    note("files", {name: read(name) for name in os.listdir() if os.path.isfile(name) and name != ".git"})
    note("status", git("status", "--short"))
    note("log", git("log", "--format=%s"))
"""

# This plays Claude Code. It adds a line to its transcript, and answers how many that has.
COUNTS_TURNS = """
    import pathlib, re
    folder = pathlib.Path.home() / '.claude/projects' / re.sub('[^A-Za-z0-9]', '-', os.getcwd())[:200]
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / 'one.jsonl', 'a') as transcript:
        transcript.write('{}\\n')
    turns = (folder / 'one.jsonl').read_text().count('{}')
    pathlib.Path(f'turn{turns}').write_text('x')
    emit({'type': 'system', 'subtype': 'init', 'session_id': 'one'})
    emit({'type': 'result', 'result': f'Turn {turns}.'})
"""


@pytest.fixture
def project(workspace):
    return workspace.repository()


def clone_of(project, name):
    clone = Repository(project.path.with_name(name), files={})
    clone.git("pull", "--quiet", project, "main")
    return clone


@pytest.mark.parametrize("own_clone", [False, True], ids=["another-clone", "the-issues-own-clone"])
def test_a_running_issue_is_taken_and_handed_back_twice(workspace, project, own_clone):
    workspace.runtime()
    script = workspace.agent(
        source=LOOK + "    write(f'run{run}', 'x')\n    if run == 1: gate()\n    result('Done.')"
    )
    clone, other = project if own_clone else clone_of(project, "clone"), clone_of(project, "other")
    taskyard = Terminal(workspace)
    taskyard("issue create Work --assign coder --repo", project)
    script.wait_at()

    (clone.path / "greeting.txt").write_text("unsaved\n")
    assert "uncommitted changes" in taskyard("issue take 1", cwd=clone.path, code=1).err
    assert (script.runs[0].alive, (clone.path / "greeting.txt").read_text()) == (True, "unsaved\n")
    clone.git("checkout", "greeting.txt")
    (clone.path / "private.txt").write_text("Not for agents.")

    taskyard("issue take 1", cwd=clone.path)

    assert ((clone.path / "run1").read_text(), script.runs[0].alive) == ("x", False)
    assert "issue hand-back 1" in workspace.cli("issue", "wait", "1", "--follow").stdout
    (clone.path / "committed").write_text("1")
    clone.git("add", "committed")
    clone.git("commit", "--quiet", "--message", "By hand")
    (clone.path / "uncommitted").write_text("2")
    (clone.path / "README.md").unlink()
    taskyard("issue take 1", cwd=clone.path)
    assert "you have only its files" in taskyard("issue take 1 --open", cwd=clone.path, code=1).err
    assert f"was not taken in {other}" in taskyard("issue hand-back 1", cwd=other.path, code=1).err
    before = clone.git("status", "--short", "--branch"), clone.git("rev-parse", "HEAD")

    assert "3 files changed" in taskyard("issue hand-back 1 'Carry on.'", cwd=clone.path).out

    issue = workspace.settled("1")
    seen = script.runs[1]
    assert set(seen.notes["files"]) == {".gitignore", "greeting.txt", "run1", "committed", "uncommitted"}
    assert (seen.notes["status"].split(), seen.notes["log"].split("\n")[0]) == (
        ["D", "README.md", "??", "uncommitted"],
        "By hand",
    )
    assert (seen.resumed, "Carry on." in seen.prompt) == (workspace.tasks()[0].session_id, True)
    assert (clone.git("status", "--short", "--branch"), clone.git("rev-parse", "HEAD")) == before
    assert "+2" in taskyard("task diff", workspace.tasks()[1].id).out

    taskyard("issue take 1", cwd=clone.path)

    assert (clone.git("rev-parse", "HEAD"), clone.git("status", "--short")) == (
        issue.work.commit,
        "?? private.txt",
    )
    assert "No agent runs" in taskyard("issue hand-back 1", cwd=clone.path).err


@pytest.mark.parametrize("own_clone", [False, True], ids=["another-clone", "the-issues-own-clone"])
def test_each_take_gives_the_newest_files_and_a_rewind_those_of_a_chained_checkpoint(
    workspace, project, own_clone
):
    runtime = workspace.runtime()
    source = """
    if run == 1:
        write("early", "1"); git("add", "early"); git("commit", "--message", "Early")
        write("draft", "old"); gate("seen")
        write("draft", "new"); gate("taken")
    write(f"run{run}", "x"); result("Done.")
    """
    script, taskyard = workspace.agent(source=LOOK + source), Terminal(workspace)
    clone = project if own_clone else clone_of(project, "clone")
    taskyard("issue create Work --assign coder --repo", project)
    script.wait_at("seen")
    assert "+old" in taskyard("issue diff 1").out  # This stores a checkpoint, which the later ones reuse.
    script.open("seen")
    script.wait_at("taken")

    taskyard("issue take 1", cwd=clone.path)
    assert (clone.path / "draft").read_text() == "new"
    taskyard("issue hand-back 1", cwd=clone.path)
    first = workspace.settled("1").work

    taskyard("issue take 1", cwd=clone.path)
    assert (clone.git("rev-parse", "HEAD"), clone.git("status", "--short")) == (first.commit, "")
    taskyard("issue hand-back 1 'Go astray.'", cwd=clone.path)
    workspace.settled("1")

    runtime.terminate()
    workspace.runtime("b")
    taskyard("issue rewind 1 --to", first.task_id)
    taskyard("issue comment 1 'Another way.'")
    workspace.settled("1")
    files = script.runs[3].notes["files"]
    assert (files["draft"], [name for name in files if name.startswith("run")]) == ("new", ["run2"])


def test_one_of_several_repositories_is_taken_and_the_other_keeps_its_work(workspace, project):
    workspace.runtime()
    library = workspace.repository("library", {"lib.txt": "old\n"})
    source = """
        note("found", [read("project/mine"), read("library/lib.txt")])
        write("project/theirs", "1"); write("library/lib.txt", "new\\n"); result("Done.")
    """
    script, clone, taskyard = workspace.agent(source=source), clone_of(project, "clone"), Terminal(workspace)
    taskyard("run Work --repo", project, "--repo", library)
    stranger = workspace.repository("stranger", {"other": ""})
    taskyard("issue take 1 --repo project", cwd=stranger.path, code=1)
    assert not workspace.issue("1").HasField("takeover")

    taskyard("issue take 1", cwd=clone.path)
    (clone.path / "mine").write_text("2")
    taskyard("agent pause coder")
    taskyard("issue hand-back 1", cwd=clone.path)

    changed = re.findall(r"^diff --git a/(\S+)", taskyard("issue diff 1").out, re.M)
    assert sorted(changed) == ["library/lib.txt", "project/mine", "project/theirs"]
    taskyard("agent resume coder")
    workspace.settled("1")
    assert script.runs[1].notes["found"] == ["2", "new\n"]


def test_two_agents_try_one_is_picked_and_its_later_work_is_rewound(workspace, project):
    workspace.runtime()
    script = workspace.agent("careful", LOOK + "    write(f'run{run}', 'x'); usage(10, 5); result('Done.')")
    workspace.agent("hasty", "write('wrong', 'x'); result('Good enough.')")
    taskyard = Terminal(workspace)

    printed = taskyard(
        "run Work --try careful --try hasty --check 'ls run1' --max-fixes 0 --repo", project
    ).out

    assert re.search(r"careful .*completed +passed +1 file changed.* 15 ", printed)
    assert re.search(r"hasty .*failed +failed", printed)
    taskyard("issue pick 1 careful")
    first = workspace.issue("1").work
    taskyard("issue comment 1 'Go astray.'")
    assert "run2" in project.files(workspace.settled("1").work.commit)

    taskyard("issue rewind 1 --to", first.task_id[:8])
    taskyard("issue comment 1 'Another way.'")

    assert project.files(workspace.settled("1").work.commit)[-2:] == ["run1", "run3"]
    assert "run2" not in script.runs[2].notes["files"]
    assert "run2" in project.files(first.repositories[0].branch)


def test_a_rewound_conversation_outlasts_a_task_that_only_merges(workspace, project):
    workspace.runtime()
    workspace.create_agent("talker", provider="claude", command=program(COUNTS_TURNS))
    workspace.agent("below", "write(f'below{run}', 'x')")
    taskyard = Terminal(workspace)
    taskyard("issue create Below --assign below --repo", project)
    taskyard("issue create Above --assign talker --after 1 --stack")
    first = workspace.settled("2").work.task_id
    taskyard("issue comment 2 'Go astray.'")
    workspace.settled("2")
    taskyard("issue rewind 2 --to", first)
    taskyard("issue comment 1 'Again.'")
    workspace.settled("1")
    assert "below2" in project.files(workspace.settled("2").work.commit)

    taskyard("issue comment 2 'Another way.'")

    workspace.settled("2")
    assert workspace.tasks(issue="2")[-1].output == "Turn 2."
