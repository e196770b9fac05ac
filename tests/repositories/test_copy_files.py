"""`copy_files`: the agent has the owner's ignored files, and nobody else ever gets them."""

import subprocess
from pathlib import Path

import pytest

from taskyard.runtime_agent.files.copied_files import supply_folder
from taskyard.v1 import task_pb2
from tests.repositories.registering import APP, bare_copy, completed, register, run, stored_parts
from tests.support.waiting import eventually

SECRET = "s3cr3t-of-the-owner"
ENV = f'MODE=development\nAPI_TOKEN="{SECRET}"\n'


def has_secret(repository):
    """Whether any object of a repository holds the secret, reachable or not."""
    dump = ["git", "-C", repository, "cat-file", "--batch-all-objects", "--batch"]
    return SECRET.encode() in subprocess.run(dump, capture_output=True, check=True).stdout


@pytest.fixture
def app(workspace):
    project = workspace.repository(files={".gitignore": ".env\n", "main.py": "pass\n"})
    (project.path / ".env").write_text(ENV)
    return project


def test_the_file_is_never_committed_or_shown_whatever_the_agent_does(workspace, app):
    remote = bare_copy(app)
    register(workspace, app, copy_files=[".env"], push=True, setup="test -f .env")
    script = workspace.agent(
        "coder",
        """
        note("env", read(".env")); say(read(".env")); say("In development, " + read(".env").split('"')[1])
        write("one", "1"); git("add", "--force", ".env"); commit("Add one, and the settings")
        write("two", "2"); commit("Add two")
        write(".gitignore", "!.env\\n"); write(".env", read(".env") + "MORE=1\\n"); write("three", "3")
        result(read(".env"))
        """,
    )
    workspace.runtime()

    task = run(workspace)

    branch = completed(task)
    assert script.runs[0].notes["env"] == ENV
    assert app.files(f"origin/{branch}") == [".gitignore", "main.py", "one", "three", "two"]
    assert app.git("log", "--format=%an: %s", f"main..{branch}~").splitlines() == [
        "Script: Add two",
        "Script: Add one, and the settings",
    ]
    assert not has_secret(remote)
    assert not has_secret(app)
    shown = str(workspace.log(task.id)) + str(task) + workspace.client.diff(task=task.id)[1].decode()
    assert SECRET not in shown
    assert "In development, ***" in shown


def test_a_checkpoint_leaves_it_out_and_the_next_runtime_supplies_its_own(make_cluster):
    workspace = make_cluster(checkpoint_interval="200ms", drain_timeout="100ms").workspace()
    app = workspace.repository()
    remote = bare_copy(app)
    register(workspace, remote, copy_files=["config/local.env"])
    script = workspace.agent(
        "coder",
        """
        if attempt == 1:
            write("one", "1"); git("add", "--force", "config/local.env"); commit("Add one")
            gate()
        note("found", [read("one"), read("config/local.env"), git("status", "--porcelain")])
        """,
    )
    for name, text in (("a", ENV), ("b", "OTHER=1\n")):
        file = supply_folder(workspace.folder / f"{name}-data/copy-files", str(remote)) / "config/local.env"
        file.parent.mkdir(parents=True)
        file.write_text(text)
    first = workspace.runtime("a")
    task = workspace.submit(repositories=APP)
    script.wait_at()
    first.terminate()
    work = eventually(
        lambda: workspace.task(task.id), lambda task: task.attempts[0].HasField("end_time")
    ).work
    parts = stored_parts(workspace, work.checkpoint_id)
    workspace.runtime("b")

    completed(workspace.finished(task.id))

    assert script.runs[1].notes["found"] == ["1", "OTHER=1\n", ""]
    (bundle := workspace.folder / "stored.bundle").write_bytes(parts["app.bundle"])
    app.git("bundle", "unbundle", bundle)
    assert app.show(work.repositories[0].head_commit, "one") == "1"
    assert not has_secret(app)
    assert SECRET.encode() not in parts["total.diff"]


def test_a_file_that_cannot_be_supplied_is_named_before_the_agent_starts(workspace, app):
    outside = workspace.folder / "outside"
    outside.mkdir()
    (outside / "key").write_text(SECRET)
    (app.path / "linked").symlink_to(outside)
    app.commit({}, "Link to a folder outside")
    (app.path / "ignored-link").symlink_to(outside / "key")
    (app.path / "folder").mkdir()
    register(workspace, app, setup="true")
    script = workspace.agent()
    workspace.runtime()

    for flag, path, words in [
        ("--copy-files", ".env.local", f"has no .env.local; put it at {app}/.env.local or "),
        ("--copy-files", "main.py", "git tracks main.py"),
        ("--copy-files", "folder", "folder is not a file"),
        ("--copy-files", "ignored-link", "ignored-link leads outside"),
        ("--copy-files", "linked/key", "linked/key leads outside"),
        ("--cache", "linked", "cache: linked leads outside"),
        ("--sparse", "linked/inner", "sparse: linked/inner leads outside"),
    ]:
        cleared = [word for other in {"--copy-files", "--cache", "--sparse"} - {flag} for word in (other, "")]
        workspace.cli("repo", "update", "app", flag, path, *cleared)
        task = run(workspace)
        assert task.failure_cause == task_pb2.FAILURE_CAUSE_REPOSITORY
        assert words in task.failure_message
    assert not script.runs


@pytest.mark.parametrize(
    ("url", "folder"),
    [
        ("git@github.com:example/shop.git", "github.com/example/shop"),
        ("https://github.com/example/shop/", "github.com/example/shop"),
        ("https://other.example/../github.com/example/shop", "other.example/github.com/example/shop"),
        ("file:///srv/git/shop.git", "local/srv/git/shop"),
    ],
)
def test_the_owners_folder_follows_from_the_url(url, folder):
    assert supply_folder(Path("/top"), url) == Path("/top", folder)


def test_a_file_inside_a_submodule_is_refused(workspace, app):
    app.git("-c", "protocol.file.allow=always", "submodule", "--quiet", "add", workspace.repository("lib"))
    app.commit({}, "Add a submodule")
    (app.path / "lib/.env").write_text(ENV)
    register(workspace, app, copy_files=["lib/.env"])
    script = workspace.agent()
    workspace.runtime()
    assert "lib/.env lies in the submodule lib" in run(workspace).failure_message
    assert not script.runs


def test_a_secret_that_the_agent_copies_into_another_file_is_not_pushed(workspace, app):
    remote = bare_copy(app)
    register(workspace, app, copy_files=[".env"], push=True)
    script = workspace.agent("coder", "write('.env.example', read('.env'))")
    workspace.runtime()

    task = run(workspace)

    assert task.failure_cause == task_pb2.FAILURE_CAUSE_SECRET_IN_RESULT
    assert "the secret API_TOKEN" in script.runs[1].prompt
    assert not has_secret(remote)
