"""Working beside the user's own clone: its uncommitted files, its commits, its fork and its machine."""

import pytest

from tests.repositories.registering import bare_copy, completed, follow_up, register, run, write_program
from tests.support.terminal import Terminal


@pytest.fixture
def app(workspace):
    return workspace.repository()


@pytest.fixture
def taskyard(workspace):
    return Terminal(workspace)


@pytest.mark.parametrize("repository", [".", "app"])
def test_a_run_can_start_from_the_working_tree_as_it_is(workspace, taskyard, app, repository):
    taskyard("repo create app --url .", cwd=app.path)
    script = workspace.agent(
        "coder",
        """
        note("found", [read(name) for name in ("greeting.txt", "new.txt", "README.md", "build/made")])
        write("answer.txt", "42")
        """,
    )
    workspace.runtime()
    (app.path / "greeting.txt").write_text("staged")
    app.git("add", "greeting.txt")
    (app.path / "greeting.txt").write_text("edited")
    (app.path / "new.txt").write_text("untracked")
    (app.path / "README.md").unlink()
    write_program(app.path / "build/made", "ignored")
    before = app.git("status", "--porcelain=v2", "--branch")

    printed = taskyard(f"run Work --repo {repository} --include-uncommitted", cwd=app.path)

    assert script.runs[0].notes["found"] == ["edited", "untracked", None, None]
    assert "uncommitted" not in printed.err
    assert app.git("status", "--porcelain=v2", "--branch") == before
    (work,) = workspace.tasks()[0].work.repositories
    assert [file.path for file in work.total_changes.files] == ["answer.txt"]
    assert app.show(work.branch, "new.txt") == "untracked"


def test_without_the_flag_a_dirty_tree_gets_one_line_of_warning(workspace, taskyard, app):
    workspace.agent("coder", "result(str(read('new.txt')))")
    workspace.runtime()
    assert taskyard("run Work --repo . --json", cwd=app.path).err == ""
    (app.path / "new.txt").write_text("untracked")

    (warning,) = taskyard("run Work --repo . --json", cwd=app.path).err.splitlines()

    assert "--include-uncommitted" in warning
    assert workspace.tasks()[-1].output == "None"
    refused = taskyard("run Work --repo git@example.invalid:app.git --include-uncommitted", code=2)
    assert "needs a clone on this machine" in refused.err


def test_my_commit_on_the_issues_branch_reaches_the_agent(workspace, taskyard, app):
    workspace.agent("coder", "write(f'run-{run}', 'x'); result(str(read('mine.txt')))")
    workspace.runtime()
    taskyard("run Work --repo .", cwd=app.path)
    issue = workspace.issue("1")
    taskyard("issue checkout 1", cwd=app.path)
    mine = app.commit({"mine.txt": "mine"})
    branch = app.git("branch", "--show-current")
    app.git("switch", "--quiet", "main")
    taskyard("issue checkout 1", cwd=app.path)
    assert app.git("rev-parse", "HEAD") == mine

    task = follow_up(workspace, issue)
    taskyard("issue checkout 1", cwd=app.path)

    assert (completed(task), task.output) == (branch, "mine")
    assert [file.path for file in task.work.repositories[0].task_changes.files] == ["run-2"]
    assert {"mine.txt", "run-1", "run-2"} <= set(app.files("HEAD"))
    assert app.git("rev-parse", "HEAD~") == mine


def test_what_the_agent_rewrote_does_not_come_back_from_my_branch(workspace, taskyard, app):
    workspace.agent("coder", "run == 2 and git('reset', '--hard', 'HEAD~'); write(f'run-{run}', 'x')")
    workspace.runtime()
    taskyard("run Work --repo .", cwd=app.path)
    taskyard("issue checkout 1", cwd=app.path)
    follow_up(workspace, workspace.issue("1"))

    task = follow_up(workspace, workspace.issue("1"))

    assert [name for name in app.files(task.work.commit) if name.startswith("run")] == ["run-2", "run-3"]


@pytest.mark.parametrize(
    ("other_remote", "owner"),
    [("https://github.com/example/app.git", "me:"), ("https://github.com/me/app", "")],
)
def test_a_pull_request_from_a_fork_names_its_owner(workspace, app, other_remote, owner):
    remote = bare_copy(app)
    app.git("config", "remote.origin.url", "git@github.com:me/app.git")
    app.git("config", f"url.{remote}.insteadOf", "git@github.com:me/app.git")
    app.git("remote", "add", "upstream", other_remote)
    write_program(workspace.programs / "gh", f'echo "$@" > {workspace.folder}/asked')
    register(workspace, app, pull_request=True)
    workspace.agent("coder", "write('a', 'a')")
    workspace.runtime()

    branch = completed(run(workspace))

    assert f"--head={owner}{branch} " in (workspace.folder / "asked").read_text()


def test_a_path_stays_with_its_machine_when_the_host_name_changes(workspace, app, monkeypatch):
    script = workspace.agent()
    at_home = Terminal(workspace, TASKYARD_MACHINE_ID="laptop")
    monkeypatch.setattr("socket.gethostname", lambda: "name-on-the-home-network")
    at_home("repo create app --url .", cwd=app.path)
    workspace.runtime("other", machine_id="desktop")
    tasks = [
        at_home.json(f"task submit Work --agent coder --repo {name}", cwd=app.path) for name in (".", "app")
    ]
    assert "No suitable runtime is on name-on-the-home-network" in workspace.task(tasks[0]["id"]).wait_message
    assert not script.runs

    workspace.runtime("laptop", machine_id="laptop")

    assert [workspace.finished(task["id"]).attempts[0].runtime_name for task in tasks] == ["laptop"] * 2
    assert at_home.json("repo update app --host elsewhere")["machine_id"] == ""
