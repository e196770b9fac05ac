"""A checkout takes its settings from the user's clone."""

import os

import pytest

from tests.repositories.person import BRANCH, by_hand, encrypt
from tests.unit.files.yard import sh


@pytest.fixture
def encrypted(project):
    encrypt(project.path, "*.secret")
    by_hand(project, "echo old > old.secret; git add -A; git commit -qm Encrypt")
    return project


def test_the_clones_filter_applies_on_every_runtime(yard, a, b, encrypted):
    first = a.start(encrypted)
    assert first.sh("echo hidden > new.secret; cat old.secret") == "old"
    second = b.start(encrypted, checkpoints=[first.save()])
    assert second.sh("cat new.secret") == "hidden"
    second.finish()
    assert encrypted.show(BRANCH, "new.secret") == "uvqqra"
    assert not any(b"hidden" in part for part in yard.store.parts.values())


def test_a_runtime_without_the_filter_commits_none_of_its_files(yard, a, encrypted, remote):
    attempt = a.start({"url": remote, "push": True})
    assert "filter crypt" in attempt.told
    attempt.sh("echo hidden > new.secret; echo new > old.secret; echo 1 > one")
    [share] = attempt.finish().work.repositories

    assert sh(remote, f"git diff --name-only main {BRANCH}") == "one"
    assert list(share.unsaved_paths) == ["new.secret", "old.secret"]
    assert "new.secret" in attempt.published
    assert not any(b"hidden" in part for part in yard.store.parts.values())
    assert "Kept" in a.clean_all()


def test_the_agents_own_git_cannot_commit_them_without_the_filter_either(a, encrypted, remote):
    attempt = a.start(remote)
    assert attempt.sh("touch old.secret; git status --porcelain") == ""
    assert "lacks the filter crypt" in attempt.sh("echo hidden > new.secret; ! git add -A 2>&1")


def test_a_filter_that_fails_never_lets_a_file_through_unfiltered(a, project):
    project.commit({".gitattributes": "*.secret filter=crypt\n"})
    project.git("config", "filter.crypt.clean", "not-installed")
    a.work("echo hidden > new.secret; echo 1 > one", project)
    assert project.git("diff", "--name-only", "main", BRANCH) == "one"


def test_private_ignore_rules_and_attributes_hold(a, project, tmp_path):
    (tmp_path / "ignore").write_text("*.log\n")
    sh(project, f"echo .env > .git/info/exclude; git config core.excludesFile {tmp_path}/ignore")
    sh(project, "echo '*.txt text' > .git/info/attributes")
    a.work(r"touch .env run.log; printf 'a\r\n' > dos.txt", project)
    assert project.git("diff", "--name-only", "main", BRANCH) == "dos.txt"
    assert project.git("cat-file", "-s", f"{BRANCH}:dos.txt") == "2"


@pytest.mark.parametrize("how", ["its own", "by its folder", "by its remote"])
def test_commits_carry_the_identity_that_the_clone_would_use(a, project, remote, tmp_path, how):
    (tmp_path / "work").write_text("[user]\nemail = me@work.example\n")
    sh(project, "git config --global user.name Me; git config --global user.email me@home.example")
    setting = {
        "its own": "user.email me@work.example",
        "by its folder": f"--global includeIf.gitdir:{project}/.path {tmp_path}/work",
        "by its remote": f"--global includeIf.hasconfig:remote.*.url:{remote}.path {tmp_path}/work",
    }
    sh(project, f"set -f; git config {setting[how]}")
    attempt = a.start(remote if how == "by its remote" else project)
    attempt.sh("echo 1 > one; git add .; git commit -qm One; echo 2 > two")
    attempt.commit()
    assert set(attempt.sh("git log -2 --format='%an %ae%n%cn %ce'").splitlines()) == {"Me me@work.example"}


def test_a_setting_that_the_clone_dropped_is_dropped(a, project):
    project.git("config", "core.autocrlf", "input")
    a.work("true", project)
    project.git("config", "--unset", "core.autocrlf")
    a.start(project, continue_local=True).sh("! git config core.autocrlf")


def test_credentials_stay_in_the_clone(a, project):
    project.git("config", "http.extraHeader", "Authorization: s3cret")
    project.git("config", "lfs.url", "https://me:s3cret@forge.example/lfs")
    project.git("config", "credential.helper", "!echo s3cret")
    a.work("echo 1 > one", project)
    sh(a.root, "! grep -r s3cret .")


def test_the_users_hooks_and_signing_cannot_fail_a_task(a, project, remote):
    sh(
        project,
        """
        for hook in pre-commit pre-push reference-transaction; do ln -s $(which false) .git/hooks/$hook; done
        for key in commit.gpgSign tag.gpgSign push.gpgSign; do git config --global $key true; done
        git config --global gpg.program false
        """,
    )
    a.work("echo 2 > two", {"url": project, "push": True})
    assert sh(remote, f"git show {BRANCH}:two") == "2"


def test_a_scratch_folder_keeps_files_as_they_are(a, b):
    sh(os.environ["HOME"], "git config --global filter.lfs.process 'git-lfs filter-process'")
    checkpoint = a.work("echo '*.bin filter=lfs' > .gitattributes; echo data > new.bin")
    assert b.start(checkpoints=[checkpoint]).sh("cat new.bin") == "data"
