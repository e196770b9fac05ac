"""A repository with everything, through real services, a lost machine and the command line."""

import pytest

from taskyard.v1 import repository_pb2, task_pb2
from tests.repositories.person import by_hand, encrypt, fresh_clone, published
from tests.support.waiting import eventually

EDITS = """
    assert (read(".env"), read("old.bin"), read("old.secret")) == ("KEY=s3cret-value\\n", "old\\n", "old\\n")
    for place in ("", "lib/", "lib/deep/"):
        write(f"{place}made-{attempt}", "made")
    write(f"{attempt}.bin", "large")
    write(f"{attempt}.secret", "hidden")
    if attempt == 1:
        gate()
"""
READ_ALL = "for n in 1 2; do cat made-$n lib/made-$n lib/deep/made-$n $n.bin; done"
ALL = "mademademadelarge" * 2


@pytest.fixture
def shop(tmp_path):
    """The user's clone: a nested submodule, an LFS file, a filter, a commit hook and a `.env`."""
    published(tmp_path, "deep", "touch file")
    published(tmp_path, "lib", "git submodule -q add ../deep.git deep")
    submodules = "git submodule -q add ../lib.git lib; git submodule -q update --init --recursive"
    clone = published(tmp_path, "shop", f"{submodules}; git lfs track '*.bin' >&2; echo old > old.bin")
    encrypt(clone, "*.secret")
    by_hand(
        clone,
        """
        echo old > old.secret; git add -A; git commit -qm Encrypt; git push -q
        echo KEY=s3cret-value > .env; echo .env >> .git/info/exclude
        printf '#!/bin/sh\\necho Hooked: yes >> "$1"' > .git/hooks/commit-msg; chmod +x .git/hooks/commit-msg
        """,
    )
    return clone


def test_a_fresh_clone_of_the_result_holds_every_change_and_no_env(make_cluster, shop, git_lfs, tmp_path):
    workspace = make_cluster(checkpoint_interval="500ms", offline_after="6s").workspace()
    (workspace.programs / "git-lfs").symlink_to(git_lfs.resolve())
    settings = {"name": "shop", "url": str(shop), "push": True, "hooks": True, "copy_files": [".env"]}
    workspace.client.repositories.CreateRepository(
        repository_pb2.CreateRepositoryRequest(repository=settings)
    )
    script = workspace.agent("coder", EDITS)
    lost = workspace.runtime("lost")
    workspace.create_issue(assignee="coder", repositories=[{"name": "shop"}])
    task_id = script.wait_at().task_id
    eventually(lambda: "1.secret" in str(workspace.task(task_id).work))
    workspace.runtime("other")
    lost.kill()

    task = workspace.finished(task_id)
    assert (task.status, len(task.attempts)) == (task_pb2.TASK_STATUS_COMPLETED, 2), task.failure_message
    branch = task.work.repositories[0].branch
    fresh = fresh_clone(tmp_path / "shop.git", branch)
    assert by_hand(fresh, READ_ALL) == ALL
    assert (
        by_hand(fresh, "cat 1.secret 2.secret; test ! -e .env; git log --all --oneline -- .env")
        == "uvqqra" * 2
    )
    assert "Hooked: yes" in by_hand(fresh, "git log -1 --format=%B")


def test_issue_checkout_brings_lfs_content_and_submodules_of_every_follow_up(
    workspace, shop, git_lfs, tmp_path
):
    if not (workspace.programs / "git-lfs").exists():
        (workspace.programs / "git-lfs").symlink_to(git_lfs.resolve())
    edits = "for name in ('made-%d', 'lib/made-%d', 'lib/deep/made-%d'): write(name % run, 'made')"
    workspace.agent(
        "coder", f"{edits}\nwrite(f'{{run}}.bin', 'large'); write(f'long-{{run}}', os.urandom(9999).hex())"
    )
    workspace.runtime()
    issue = workspace.create_issue(assignee="coder", repositories=[{"url": str(tmp_path / "shop.git")}])
    workspace.settled(issue.id)
    workspace.cli("issue", "comment", issue.id, "More, please.")
    workspace.settled(issue.id)

    by_hand(tmp_path, "git clone -q shop.git mine; git -C mine lfs install --local --skip-repo")
    allow = {"GIT_ALLOW_PROTOCOL": "file"}
    workspace.cli("issue", "checkout", issue.id, cwd=tmp_path / "mine", env=allow)
    assert by_hand(tmp_path / "mine", f"{READ_ALL}; git status --porcelain") == ALL
