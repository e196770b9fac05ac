"""Repositories that move on, are rewritten, or hold more than a task needs."""

import pytest

from taskyard.runtime_agent.files import FilesError
from tests.repositories.person import BRANCH, by_hand, fresh_clone, published
from tests.unit.files.yard import changed, sh

REWRITE = (
    "git commit -q --amend -m Reworded; git push -qf origin main; git -C ../remote.git gc -q --prune=now"
)


@pytest.mark.parametrize("how", ["merge -q", "rebase -q", "pull -q --rebase origin main #"])
def test_the_diff_leaves_out_what_the_agent_took_from_the_base_branch(yard, a, b, project, how):
    a.work("echo 1 > one", project)
    project.commit({"news": "x"})
    attempt = a.start(project, task="task-2", continue_local=True)
    if how.startswith("pull"):
        project.commit({"later": "x"})
    attempt.sh(f"git {how} origin/main\necho 2 > two")
    checkpoint = attempt.finish()

    [share] = checkpoint.work.repositories
    assert (changed(share.task_changes), changed(share.total_changes)) == (["two"], ["one", "two"])
    assert yard.store.parts[checkpoint.id, "total.diff"].decode().strip() == project.git(
        "diff", f"main...{BRANCH}"
    )
    [share] = b.work("echo 3 > three", project, task="task-3", checkpoints=[checkpoint]).work.repositories
    assert (changed(share.task_changes), changed(share.total_changes)) == (["three"], ["one", "three", "two"])


def test_the_base_branch_stays_the_same_when_the_user_switches_to_the_work(a, project):
    a.work("echo 1 > one", project)
    project.git("switch", "--quiet", BRANCH)
    [share] = a.work("echo 2 > two", project, task="task-2", continue_local=True).work.repositories
    assert changed(share.total_changes) == ["one", "two"]


def test_work_on_a_base_that_is_gone_is_carried_over_to_the_new_one(a, b, project, remote):
    checkpoint = a.work("echo 1 > one; git mv README.md READ.md; chmod +x one", remote)
    by_hand(project, REWRITE)
    attempt = b.start(remote, task="task-2", checkpoints=[checkpoint])
    assert "was rewritten" in attempt.told
    assert attempt.sh("test -x one; git log -1 --format=%s HEAD^") == "Reworded"
    [share] = attempt.finish().work.repositories
    assert (changed(share.task_changes), changed(share.total_changes)) == ([], ["READ.md", "one"])


def test_work_that_cannot_be_carried_over_gets_a_remedy_that_works(a, b, project, remote):
    checkpoint = a.work(r"printf '\0' > binary", remote)
    by_hand(project, REWRITE)
    with pytest.raises(FilesError, match="no longer has") as caught:
        b.start(remote, checkpoints=[checkpoint])
    by_hand(project, str(caught.value).split("`")[1])
    b.start(remote, checkpoints=[checkpoint]).sh("test -e binary")


def test_a_repository_with_sha256_names_works(a, b, tmp_path):
    by_hand(tmp_path, "git init -q --object-format=sha256 new; git init -q --object-format=sha256 empty")
    by_hand(tmp_path / "new", "touch file; git add .; git commit -qm Start")
    for project in (tmp_path / "new", tmp_path / "empty"):
        line = project.name
        first = a.work("echo 1 > one", project, line=line, task=f"{line}-1")
        b.work("cat one > two", project, line=line, task=f"{line}-2", checkpoints=[first])
        assert sh(project, f"git fsck --no-dangling; git show taskyard/{line}:two") == "1"


def test_names_that_differ_only_in_case_are_not_both_fetched(a, project):
    for name in ("Main", "Fix", "fix/a", "other"):
        project.git("branch", name)
    by_hand(project, "git tag v1; git tag V1; git switch -q Main; touch Main; git add .; git commit -qm Main")
    project.git("switch", "--quiet", "main")
    attempt = a.start(project)
    names = attempt.sh("git for-each-ref --format='%(refname:short)' refs/remotes refs/tags").split()
    assert names == ["origin/Fix", "origin/main", "origin/other", "V1"]
    a.start({"url": project, "base_branch": "Main"}, line="line-2").sh("test -e Main")


@pytest.fixture
def large(tmp_path):
    """A remote that serves partial clones, with two folders and a file that has an older version."""
    clone = published(
        tmp_path, "large", "mkdir web api; for f in top web/page api/code; do echo $f >$f; done"
    )
    by_hand(clone, "echo second > top; git commit -qam Second; git push -q")
    by_hand(clone, "git switch -qc side; echo side > top; git commit -qam Side; git push -q origin side")
    by_hand(clone, "git -C ../large.git config uploadpack.allowFilter true")
    return tmp_path / "large.git"


@pytest.mark.parametrize("kind", ["blob:none", "tree:0"])
def test_a_partial_clone_can_be_worked_on(a, b, large, tmp_path, kind):
    by_hand(tmp_path, f"git clone -q --filter={kind} file://{large} partial")
    repository = {"url": tmp_path / "partial", "push": True}
    first = a.work("test $(git show HEAD^:top) = top; echo 1 >> api/code", repository)
    b.work("echo 2 >> api/code", repository, task="task-2", checkpoints=[first])
    assert by_hand(fresh_clone(large), "cat api/code") == "api/code\n1\n2"


def test_a_partial_clone_fetches_the_files_that_it_never_checked_out(a, large, tmp_path):
    by_hand(tmp_path, f"git clone -q --filter=blob:none file://{large} partial")
    by_hand(tmp_path / "partial", "git branch -q side origin/side")
    assert a.start({"url": tmp_path / "partial", "base_branch": "side"}).sh("cat top") == "side"


def test_a_sparse_checkout_has_only_its_folders_and_loses_none_of_the_others(a, b, large):
    repository = {"url": f"file://{large}", "sparse": ["web"], "push": True}
    first = a.start(repository)
    assert first.sh("ls; git status -s") == "top\nweb"
    [clone] = (a.root / "clones").iterdir()
    assert "?" + sh(large, "git rev-parse main:api/code") in sh(
        clone, "git rev-list --objects --missing=print main"
    )
    first.sh("echo 1 >> web/page; mkdir docs; echo outside > docs/new")
    second = b.start(repository, checkpoints=[first.save()])
    assert second.sh("cat docs/new; test ! -e api") == "outside"
    assert changed(second.finish().work.repositories[0].total_changes) == ["docs/new", "web/page"]
    assert by_hand(fresh_clone(large), "cat api/code docs/new") == "api/code\noutside"


def test_a_change_of_the_sparse_folders_takes_effect_in_the_next_task(a, large):
    a.work("echo 1 > web/new", {"url": large, "sparse": ["web"]})
    for number, (sparse, listing) in enumerate([(["api/"], "api top"), ([], "api top web")]):
        attempt = a.start({"url": large, "sparse": sparse}, task=f"later-{number}", continue_local=True)
        assert attempt.sh("ls; git status -s").split() == listing.split()
        assert changed(attempt.finish().work.repositories[0].total_changes) == ["web/new"]


def test_a_sparse_folder_that_does_not_exist_is_named(a, large):
    assert "wbe" in a.start({"url": large, "sparse": ["wbe"]}).told
