"""A repository with all its parts, whose git the runtime must run confined once the agent has been there."""

from taskyard.v1 import task_pb2
from tests.repositories.person import by_hand, fresh_clone, published
from tests.support.terminal import Terminal

SECRET = "dummy-secret-of-the-tests"
WITH_EVERYTHING = """
    git lfs track '*.bin' >&2; echo old >old.bin; printf '.env\\nbuilt/\\n' >.gitignore
    git submodule add -q ../library.git library
"""


def start(rig, source):
    """Publish the repository, and start a runtime of the tests' own user for it."""
    folder = rig.workspace.folder
    published(folder, "library", "echo one >library.txt")
    clone = published(folder, "shop", WITH_EVERYTHING)
    (clone / ".env").write_text("MODE=test\n")
    rig.add_programs("git-lfs")
    (rig.home / ".gitconfig").write_text('[protocol "file"]\nallow = always\n')
    by_hand(clone, "git lfs install --local >&2")
    rig.workspace.runtime(env={"KEY": SECRET}, allow_secret="KEY")
    rig.register(
        clone, push=True, copy_files=[".env"], cache=["built"], setup="mkdir built; echo made >built/it"
    )
    rig.agent(command=["sh", "-c", source], secrets=["KEY"])
    return clone


def test_lfs_a_submodule_a_copied_file_and_a_cache_work_in_the_sandbox_and_in_a_follow_up(rig):
    clone = start(rig, "cat old.bin .env built/it >>new.bin; echo two >>library/library.txt; git status -s")
    workspace = rig.workspace

    issue = workspace.create_issue(assignee="coder", repositories=[{"name": "project"}])
    workspace.settled(issue.id)
    Terminal(workspace)("issue comment", issue.number, "Again.")
    task = workspace.finished(workspace.tasks()[-1].id)
    with_cache = rig.run(repositories=[{"name": "project"}])

    assert task.status == task_pb2.TASK_STATUS_COMPLETED, task.failure_message
    fresh = fresh_clone(clone.with_suffix(".git"), task.work.repositories[0].branch)
    assert (fresh / "new.bin").read_text() == "old\nMODE=test\nmade\n" * 2
    assert (fresh / "library/library.txt").read_text() == "one\ntwo\ntwo\n"
    assert any(notice.startswith("Restored the cache") for notice in rig.notices(with_cache))


def test_a_secret_in_lfs_or_in_a_submodule_is_not_pushed(rig):
    clone = start(rig, 'echo "$KEY" >"$(grep -o "[a-z/]*leak[a-z.]*" | head -n 1)"')

    tasks = [
        rig.run(prompt=path, repositories=[{"name": "project"}]) for path in ("leak.bin", "library/leak")
    ]

    assert [task.failure_cause for task in tasks] == [task_pb2.FAILURE_CAUSE_SECRET_IN_RESULT] * 2
    assert "taskyard" not in by_hand(clone, "git ls-remote origin; git ls-remote ../library.git")
