"""`taskyard connect`, in-process, with pretended answers of GitHub and GitLab."""

import base64
import functools
import json
import shutil
import subprocess

import httpx
import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from taskyard.rpc.home import Profile, connector_home
from tests.store.harness import OPERATOR

SHOP = "api.github.com/repos/team/shop"
WRITES = dict.fromkeys(("contents", "issues", "pull_requests"), "write")
READS = dict.fromkeys(("checks", "statuses", "actions"), "read")


class Clone:
    """A clone, the programs on the PATH, and what its forge answers. No request leaves the process."""

    def __init__(self, folder):
        self.folder, self.requests = folder, []
        self.answers = {
            "api.github.com/user": {"login": "alice"},
            SHOP: {"private": True, "permissions": {"push": True}},
        }

    def set_origin(self, url):
        subprocess.run(["git", "config", "remote.origin.url", url], cwd=self.folder, check=True)

    def sign_in(self, program, arguments, token):
        script = self.folder / "bin" / program
        script.write_text(f'#!/bin/sh\ntest "$*" = "{arguments}" && echo {token}\n')
        script.chmod(0o755)

    def answer(self, request):
        self.requests.append(request)
        found = self.answers.get(request.url.host + request.url.raw_path.decode(), httpx.Response(404))
        return found if isinstance(found, httpx.Response) else httpx.Response(200, json=found)


@pytest.fixture
def clone(cli, tmp_path, monkeypatch):
    clone = Clone(tmp_path)
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    clone.set_origin("git@github.com:team/shop.git")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("TASKYARD_TOKEN", OPERATOR)
    monkeypatch.chdir(tmp_path)
    transport = httpx.MockTransport(clone.answer)
    monkeypatch.setattr(
        httpx, "Client", functools.partial(httpx.Client, transport=transport, trust_env=False)
    )
    Profile(server="127.0.0.1:1", token=OPERATOR, service_token="as under up").save()
    return clone


def saved(name):
    return (connector_home() / name).read_text().split()


def test_it_takes_ghs_login_and_supplies_the_connector(store, cli, clone):
    clone.sign_in("gh", "auth token --hostname github.com", "gho_1")
    said = cli("connect --agent coder --merge squash")

    forge, shop = store.GetForge(forge="github").forge, store.GetRepository(repository="shop").repository
    assert (forge.type, forge.url, forge.token_secret) == (
        "github",
        "https://github.com",
        "FORGE_GITHUB_TOKEN",
    )
    assert (shop.forge, shop.pull_request, shop.intake.label, shop.intake.agent) == (
        "github",
        True,
        "agent",
        "coder",
    )
    assert saved("secrets/FORGE_GITHUB_TOKEN") == ["gho_1"]
    assert (connector_home() / "secrets/FORGE_GITHUB_TOKEN").stat().st_mode & 0o077 == 0
    assert saved("hosts") == ["github.com", "api.github.com"]
    assert "as alice" in said
    assert "gho_1" not in said


def test_running_it_again_keeps_the_token_and_the_settings(store, cli, clone):
    cli("connect --token bots --git-token lent --agent coder --label ai")
    store.UpdateRepository(repository={"id": "shop", "setup": "make"})
    clone.sign_in("gh", "auth token --hostname github.com", "mine")
    clone.set_origin("https://me:password@github.com/team/shop")
    cli("connect --agent reviewer")

    [shop] = store.ListRepositories().repositories
    assert (shop.setup, shop.intake.label, shop.intake.agent) == ("make", "ai", "reviewer")
    assert saved("secrets/FORGE_GITHUB_TOKEN") + saved("secrets/FORGE_GITHUB_TOKEN_GIT") == ["bots", "lent"]
    assert len(saved("hosts")) == 2


def test_it_finds_a_gitlab_of_ones_own_and_tells_what_a_distant_connector_needs(store, cli, clone):
    Profile(server="127.0.0.1:1", token=OPERATOR).save()
    clone.set_origin("https://me:password@code.example/group/team/shop.git")
    clone.sign_in("glab", "config get token --host code.example", "glpat-1")
    clone.answers = {
        "code.example/api/v4/version": httpx.Response(401, headers={"x-gitlab-meta": "{}"}),
        "code.example/api/v4/user": {"username": "alice"},
        "code.example/api/v4/projects/group%2Fteam%2Fshop": {
            "permissions": {"project_access": None, "group_access": {"access_level": 30}}
        },
    }
    said = cli("connect")

    assert store.GetForge(forge="code-example").forge.type == "gitlab"
    assert store.GetRepository(repository="shop").repository.url == "https://code.example/group/team/shop.git"
    assert "FORGE_CODE_EXAMPLE_TOKEN=<the token>\n  TASKYARD_CONNECTOR_HOST=code.example" in said
    assert "--agent AGENT" in said
    assert not connector_home().exists()


def test_an_app_works_in_place_of_a_token(store, cli, clone):
    key = rsa.generate_private_key(65537, 2048)
    pem = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL
    (clone.folder / "app.pem").write_bytes(key.private_bytes(*pem, serialization.NoEncryption()))
    clone.answers[f"{SHOP}/installation"] = {"app_slug": "yard", "permissions": READS | {"contents": "write"}}
    assert "issues, pull_requests" in cli("connect --app-id 7 --app-key app.pem", 1)
    assert "not an RSA private key" in cli("connect --app-id 7 --app-key .git/config", 2)
    clone.answers[f"{SHOP}/installation"]["permissions"] |= WRITES
    assert "as yard[bot]" in cli("connect --app-id 7 --app-key app.pem")

    head, claims, signature = clone.requests[-1].headers["authorization"].split()[1].split(".")
    signed = f"{head}.{claims}".encode()
    key.public_key().verify(
        base64.urlsafe_b64decode(signature + "=="), signed, padding.PKCS1v15(), hashes.SHA256()
    )
    assert json.loads(base64.urlsafe_b64decode(claims + "=="))["iss"] == "7"
    assert "PRIVATE" in saved(f"secrets/{store.GetForge(forge='github').forge.app_key_secret}")


@pytest.mark.parametrize(
    ("address", "answer", "saying"),
    [
        ("api.github.com/user", httpx.Response(401), "does not accept the token"),
        ("api.github.com/user", httpx.Response(200, text="<html>"), "does not answer as github"),
        (
            "api.github.com/user",
            httpx.Response(200, json={"login": "a"}, headers={"x-oauth-scopes": "gist"}),
            "scope repo",
        ),
        (SHOP, httpx.Response(404), "cannot see team/shop"),
        (SHOP, httpx.Response(301, headers={"location": "/elsewhere"}), "has moved"),
        (SHOP, httpx.Response(403, headers={"x-ratelimit-remaining": "0"}), "try again later"),
        (SHOP, {"permissions": {"push": False}}, "alice cannot push"),
    ],
)
def test_a_token_without_the_rights_leaves_nothing_behind(store, cli, clone, address, answer, saying):
    clone.answers[address] = answer
    assert saying in cli("connect --token weak", 1)
    assert not store.ListForges().forges
    assert not list(connector_home().glob("secrets/*"))


def test_what_cannot_work_is_refused_before_any_token_is_sent(store, cli, clone):
    assert "--token -" in cli("connect", 1)
    assert "--remote" in cli("connect --remote upstream", 1)
    store.CreateRepository(repository={"name": "shop", "url": "/work/shop"})
    assert "--name" in cli("connect --token t", 1)
    elsewhere = {"url": "https://github.com", "api_url": "https://elsewhere.example"}
    store.CreateForge(
        OPERATOR, forge={"name": "hub", "type": "github", "token_secret": "FORGE_TOKEN"} | elsewhere
    )
    assert "--api-url" in cli("connect --token t --name other", 1)
    clone.set_origin("/some/folder")
    assert "on no forge" in cli("connect", 2)
    assert not clone.requests


def test_a_forge_that_is_applied_or_created_under_up_may_be_called(cli, clone):
    (clone.folder / "hub.yaml").write_text(
        "kind: Forge\nname: hub\ntype: gitea\nurl: https://git.example:3000\ntoken_secret: FORGE_TOKEN\n"
    )
    cli("apply -f hub.yaml --dry-run")
    assert not connector_home().exists()
    cli("apply -f hub.yaml")
    cli("forge create lab --type gitlab --url https://lab.example --token-secret FORGE_LAB")
    assert saved("hosts") == ["git.example:3000", "lab.example"]
