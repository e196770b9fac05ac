"""`taskyard connect` in a clone of a private repository on a real Gitea."""

import subprocess

from taskyard.v1 import forge_pb2, repository_pb2


def test_it_finds_gitea_checks_the_token_and_writes_the_records(workspace, gitea):
    project = gitea.project()
    project.call("owner", "PATCH", private=True)
    workspace.agent("coder")
    clone = workspace.folder / "clone"
    for words in (["init", "--quiet", clone], ["-C", clone, "remote", "add", "origin", project.url]):
        subprocess.run(["git", *words], env=workspace.env, check=True)

    def connect(token):
        return workspace.cli(
            "connect", "--token", "-", env=workspace.as_admin, input=f"{token}\r\n", cwd=clone, check=False
        )

    assert "does not accept the token" in connect("0" * 40).stderr
    assert f"cannot see {project.path}" in connect(gitea.tokens["mallory"]).stderr
    project.grant("mallory", "read")
    assert "mallory cannot push" in connect(gitea.tokens["mallory"]).stderr
    done = connect(gitea.tokens["bot"])

    assert "as bot" in done.stdout
    assert f"TASKYARD_CONNECTOR_HOST={gitea.address}" in done.stderr
    [forge] = workspace.client.forges.ListForges(forge_pb2.ListForgesRequest()).forges
    [shop] = workspace.client.repositories.ListRepositories(
        repository_pb2.ListRepositoriesRequest()
    ).repositories
    assert (forge.type, forge.url) == ("gitea", gitea.url)
    assert (shop.url, shop.forge, shop.intake.agent) == (project.url, forge.name, "coder")
