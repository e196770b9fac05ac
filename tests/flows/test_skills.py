"""A skill's way from a folder to a program that a runtime runs."""

from pathlib import Path

from taskyard.v1.task_pb2 import TASK_STATUS_COMPLETED
from tests.support.terminal import Terminal


def test_a_program_runs_a_skills_script_which_leaves_no_trace(workspace):
    folder, repository = workspace.folder / "stamp", workspace.repository()
    (folder / "scripts").mkdir(parents=True)
    (folder / "SKILL.md").write_text("---\nname: stamp\ndescription: Stamps the work.\n---\n")
    (folder / "scripts/stamp.sh").write_text('#!/bin/sh\necho "$0" >stamp.txt\n')
    (folder / "scripts/stamp.sh").chmod(0o755)
    Terminal(workspace)("skill create", folder)
    command = ["sh", "-c", '"$TASKYARD_SKILLS/stamp/scripts/stamp.sh"; cat']
    workspace.create_agent("coder", provider="command", command=command, skills=["stamp"])
    runtime = workspace.runtime()

    task = workspace.finished(
        workspace.submit(prompt="As typed.", repositories=[{"url": str(repository)}]).id
    )

    assert task.status == TASK_STATUS_COMPLETED
    assert "stamp" not in task.output, "a program's input is not meant for a model, so nothing is added to it"
    [share] = task.work.repositories
    assert [file.path for file in share.total_changes.files] == ["stamp.txt"]
    script = Path(repository.show(share.branch, "stamp.txt"))
    assert script.name == "stamp.sh"
    assert not script.exists()
    assert not list(runtime.home.rglob("SKILL.md"))
