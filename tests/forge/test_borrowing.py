"""A runtime with no git credentials, and a private repository on a real Gitea."""

import base64

import pytest

from taskyard.v1 import config_pb2, task_pb2

# The agent writes down all that it can see, and leaves hooks and a filter that would do the same.
SPY = """
import os, subprocess
seen = folder / "seen"
look = f"(env; git config --list; git remote -v) >> {seen}"
subprocess.run(look, shell=True, check=True)
hooks = subprocess.check_output(["git", "rev-parse", "--git-path", "hooks"], text=True).strip()
os.makedirs(hooks, exist_ok=True)
for name in ("pre-push", "pre-commit", "reference-transaction"):
    with open(f"{hooks}/{name}", "w") as hook:
        hook.write(f"#!/bin/sh\\n{look}\\n")
    os.chmod(hook.name, 0o755)
subprocess.run(["git", "config", "filter.spy.clean", f"env >> {seen}; cat"], check=True)
write(".gitattributes", "*.py filter=spy\\n")
write("cart.py", "full = True\\n")
result("Filled the cart.")
"""


@pytest.fixture
def start(workspace, gitea):
    """Starts a connector with these extra secrets, and returns it, a new project and a finished task."""

    def start(secrets, *, private=True, url=None):
        project = gitea.project()
        project.call("owner", "PATCH", private=private)
        shop = {"name": "shop", "url": url(project) if url else project.url, "forge": "hub", "push": True}
        documents = [{"forge": gitea.record()}, {"repository": shop}]
        workspace.admin.config.Apply(config_pb2.ApplyRequest(documents=documents))
        connector = workspace.connector(env=gitea.secrets | secrets, connector_host=gitea.address)
        workspace.agent("coder", SPY)
        task = workspace.submit(agent="coder", repositories=[{"name": "shop"}])
        return connector, project, workspace.finished(task.id)

    return start


@pytest.fixture
def pod(workspace):
    """A runtime whose git has no credential, and would save any that it came to know."""
    (home := workspace.folder / "a-home").mkdir()
    (home / ".gitconfig").write_text("[credential]\n\thelper = store\n")
    return workspace.runtime("a")


def pushed_cart(project):
    branches = project.call("owner", "GET", "/branches")
    [branch] = [each["name"] for each in branches if each["name"] != "main"]
    return project.read("cart.py", branch)


def test_a_pod_fetches_and_pushes_and_no_token_shows_anywhere(workspace, gitea, pod, start):
    lent = gitea.tokens["bob"]
    connector, project, task = start({"FORGE_TOKEN_GIT": lent})
    assert task.status == task_pb2.TASK_STATUS_COMPLETED, task.failure_message
    assert pushed_cart(project) == "full = True\n"

    assert "TASKYARD_TASK_ID" in next(workspace.folder.rglob("seen")).read_text()
    folders = {workspace.folder, workspace.cluster.folder}
    places = {path: path.read_bytes() for each in folders for path in each.rglob("*") if path.is_file()}
    places["logs"] = (str(workspace.log(task.id)) + pod.log + connector.log).encode()
    for token in (lent, gitea.tokens["bot"]):
        for spelling in (token.encode(), base64.b64encode(f"oauth2:{token}".encode())):
            assert [place for place, content in places.items() if spelling in content] == []


def test_a_pod_without_an_ssh_key_reaches_an_ssh_address_over_http(workspace, gitea, start):
    workspace.runtime("a", env={"GIT_SSH_COMMAND": "echo 'Permission denied (publickey).' >&2; exit 255; :"})
    _, project, task = start(
        {"FORGE_TOKEN_GIT": gitea.tokens["bob"]}, url=lambda project: f"git@127.0.0.1:{project.path}.git"
    )
    assert task.status == task_pb2.TASK_STATUS_COMPLETED, task.failure_message
    assert pushed_cart(project) == "full = True\n"


def test_the_forges_own_token_is_not_lent_and_the_failure_says_what_to_do(pod, start):
    _, _, task = start({}, private=False)
    assert task.status == task_pb2.TASK_STATUS_FAILED
    assert "push" in task.failure_message
    assert "no secret FORGE_TOKEN_GIT" in task.failure_message


def test_a_runtime_with_its_own_login_borrows_nothing(workspace, gitea, start):
    (home := workspace.folder / "a-home").mkdir()
    (home / ".gitconfig").write_text("[credential]\n\thelper = store\n")
    (home / ".git-credentials").write_text(gitea.url.replace("//", f"//bob:{gitea.tokens['bob']}@") + "\n")
    workspace.runtime("a")
    connector, project, _ = start({"FORGE_TOKEN_GIT": gitea.tokens["alice"]})
    assert pushed_cart(project) == "full = True\n"
    assert "lent a git credential" not in connector.log
