"""`hooks` and `sign`, and the user's own settings for both when neither is asked for."""

import subprocess

import pytest

from taskyard.v1 import task_pb2
from tests.repositories.registering import (
    APP,
    SSH_KEYGEN,
    bare_copy,
    completed,
    follow_up,
    notices,
    register,
    run,
    write_program,
)

NO_TODO = "if git diff --cached | grep '^+.*TODO'; then echo \"No TODO, $TASKYARD_ATTEMPT\"; exit 1; fi"


@pytest.fixture
def app(workspace):
    return workspace.repository()


def set_globally(workspace, settings, runtime="a"):
    """Write the global git settings of a runtime's user."""
    (home := workspace.folder / f"{runtime}-home").mkdir(exist_ok=True)
    for name, value in settings.items():
        subprocess.run(["git", "config", "--file", home / ".gitconfig", name, value], check=True)


def test_a_refusal_goes_back_to_the_agent_in_its_session(workspace, app):
    write_program(app.path / ".git/hooks/pre-commit", NO_TODO)
    write_program(app.path / ".git/hooks/commit-msg", 'echo "Checked-by: hook" >> "$1"; touch litter')
    register(workspace, app, hooks=True)
    script = workspace.agent(
        "coder",
        "session(); usage(10, 1); write('a.txt', 'done' if resumed else 'TODO'); result(f'Run {run}.')",
    )
    workspace.runtime()

    task = run(workspace)

    branch = completed(task)
    (attempt,) = task.attempts
    assert (script.runs[1].resumed, attempt.resumed) == (attempt.session_id, False)
    assert "No TODO, 1" in script.runs[1].prompt
    assert "Do the work." not in script.runs[1].prompt
    assert (task.usage.input_tokens, task.output) == (20, "Run 1.\n\nRun 2.")
    assert (app.show(branch, "a.txt"), app.git("rev-list", "--count", f"main..{branch}")) == ("done", "1")
    assert "Checked-by: hook" in app.git("log", "-1", "--format=%B", branch)
    assert "litter" not in app.files(branch)
    assert task.work.commit == app.git("rev-parse", branch)


def test_work_that_is_refused_every_time_fails_and_stays_uncommitted(workspace, app):
    write_program(app.path / "githooks/pre-commit", NO_TODO)
    app.commit({}, "Add a hook")
    remote = bare_copy(app)
    register(workspace, remote, hooks=True, push=True, setup="git config core.hooksPath githooks")
    script = workspace.agent(
        "coder",
        """
        if "Fix it" in prompt:
            write("a.txt", "done")
        elif "Add b" in prompt:
            write("b.txt", "b")
        else:
            write("a.txt", "TODO"); git("add", "a.txt"); git("commit", "--no-verify", "-m", "Skip the hook")
        """,
    )
    workspace.runtime()
    issue = workspace.create_issue(assignee="coder", repositories=APP)

    task = workspace.finished(workspace.tasks(issue=issue.id)[0].id)

    assert (task.status, len(script.runs)) == (task_pb2.TASK_STATUS_FAILED, 4)
    assert "A commit hook of app refused the commit." in task.failure_message
    assert "No TODO" in task.failure_message
    assert b"+TODO" in workspace.client.diff(task=task.id)[1]
    assert follow_up(workspace, issue, "Add b.").status == task_pb2.TASK_STATUS_FAILED
    assert "taskyard" not in app.git("ls-remote", "origin")
    branch = completed(follow_up(workspace, issue, "Fix it."))
    app.git("fetch", "--quiet")
    assert app.show(f"origin/{branch}", "a.txt") == "done"


def test_the_log_says_when_there_is_no_hook_to_run(workspace, app):
    register(workspace, bare_copy(app), hooks=True)
    workspace.agent("coder", "write('a.txt', 'a')")
    workspace.runtime()
    completed(task := run(workspace))
    assert "app has no commit hook here" in notices(workspace, task)


def test_unless_asked_for_the_users_hooks_and_signing_fail_nothing(workspace, app):
    app.git("-C", bare_copy(app), "config", "core.hooksPath", "hooks")  # A real remote has its own settings.
    for folder in (workspace.folder / "global-hooks", app.path / ".git/hooks"):
        for name in ("pre-commit", "commit-msg", "pre-push", "post-checkout", "reference-transaction"):
            write_program(folder / name, "exit 1")
    signs = dict.fromkeys(["commit.gpgSign", "tag.gpgSign", "push.gpgSign", "merge.verifySignatures"], "true")
    set_globally(
        workspace, {**signs, "gpg.program": "false", "core.hooksPath": workspace.folder / "global-hooks"}
    )
    register(workspace, app, push=True)
    workspace.agent("coder", "write('a', 'a'); commit('Add a'); git('tag', 'v1'); write('b', 'b')")
    workspace.runtime()

    branch = completed(run(workspace))

    assert {"a", "b"} <= set(app.files(f"origin/{branch}"))


@pytest.fixture
def key(workspace, app):
    """The settings for a new SSH key, which `app` trusts."""
    (workspace.programs / "ssh-keygen").symlink_to(SSH_KEYGEN)
    path = workspace.folder / "key"
    subprocess.run([SSH_KEYGEN, "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    (signers := workspace.folder / "signers").write_text(f"* {path.with_suffix('.pub').read_text()}")
    app.git("config", "gpg.ssh.allowedSignersFile", signers)
    app.git("config", "gpg.ssh.program", SSH_KEYGEN)
    return {"gpg.format": "ssh", "user.signingKey": path}


def test_every_new_commit_is_signed_by_a_runtime_that_has_a_key(workspace, app, key):
    bare_copy(app)
    register(workspace, app, sign=True, push=True)
    workspace.agent(
        "coder",
        """
        git("config", "gpg.ssh.program", "false")
        write(f"a{run}", "a"); commit("Add a"); write(f"b{run}", "b")
        """,
    )
    workspace.runtime("keyless")
    issue = workspace.create_issue(assignee="coder", repositories=APP)
    (waiting,) = workspace.tasks(issue=issue.id)
    assert "No suitable runtime can sign commits. On keyless: Set user.signingKey" in waiting.wait_message

    set_globally(workspace, key)
    workspace.runtime()
    first = workspace.finished(waiting.id)
    branch = completed(follow_up(workspace, issue))

    assert app.git("log", "--format=%G?", f"main..origin/{branch}").split() == ["G"] * 4
    assert app.git("rev-parse", f"{branch}~2") == first.work.commit
    assert app.git("log", "-1", "--format=%an: %s", f"{branch}~") == "Script: Add a"


def test_a_key_that_does_not_work_fails_the_task_before_its_agent_starts(workspace, app, key):
    register(workspace, app, sign=True)
    script = workspace.agent()
    set_globally(workspace, key | {"user.signingKey": workspace.folder / "absent"})
    workspace.runtime()
    assert "Cannot sign with this runtime's key" in run(workspace).failure_message
    assert not script.runs
