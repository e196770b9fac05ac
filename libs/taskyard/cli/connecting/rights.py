"""Whether a token or an app may do the connector's work in a repository. Nothing on the forge is changed."""

from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

import httpx

from taskyard.core.errors import FailedPrecondition
from taskyard.core.forges.addresses import api_root
from taskyard.core.forges.github_apps import app_token
from taskyard.v1.forge_pb2 import Forge

# What a token needs, as each forge's page for making one calls it.
NEEDED = {
    "github": "write access to contents, issues and pull requests, and to read checks, statuses and actions",
    "gitlab": "the scope api, and the role Developer",
    "gitea": "the scopes write:repository, write:issue and read:user",
}
_GITLAB_DEVELOPER = 30
_APP_WRITES = ("contents", "issues", "pull_requests")
_APP_READS = ("checks", "statuses", "actions")


class _Questions:
    """Asks one forge about one repository, and turns each refusal into a sentence with a remedy."""

    def __init__(self, http: httpx.Client, forge: Forge, path: str, token: str) -> None:
        self._http, self._forge, self._path = http, forge, path
        self._headers = {"authorization": f"Bearer {token}"}

    def get(self, address: str) -> httpx.Response:
        forge, path = self._forge, self._path
        answer = self._http.get(api_root(forge) + address, headers=self._headers)
        status, who = answer.status_code, "app" if forge.app_id else "token"
        is_limited = answer.headers.get("x-ratelimit-remaining") == "0" or "retry-after" in answer.headers
        if answer.is_success:
            return answer
        if status == httpx.codes.TOO_MANY_REQUESTS or is_limited:
            raise FailedPrecondition(f"{forge.url} takes no more requests just now; try again later.")
        if answer.is_redirect:
            raise FailedPrecondition(f"{path} has moved; point the remote at its new address.")
        if status == httpx.codes.UNAUTHORIZED:
            remedy = "check --app-id and --app-key" if forge.app_id else "give another with `--token -`"
            raise FailedPrecondition(f"{forge.url} does not accept the {who}; {remedy}.")
        if status == httpx.codes.NOT_FOUND:
            remedy = "install the app on it" if forge.app_id else "give its account write access"
            raise FailedPrecondition(f"The {who} cannot see {path}; check the remote, and {remedy}.")
        if status == httpx.codes.FORBIDDEN:
            raise self.lacking(f"may not read {address.partition('?')[0]}")
        raise FailedPrecondition(f"{forge.url} answered {address} with {status}; try again later.")

    def json(self, address: str) -> Any:
        return self.get(address).json()

    def lacking(self, what: str) -> FailedPrecondition:
        who = "app" if self._forge.app_id else "token"
        return FailedPrecondition(f"The {who} {what}; it needs {NEEDED[self._forge.type]}.")


def check(http: httpx.Client, forge: Forge, path: str, secret: str) -> str:
    """Return the account that a token or an app's key acts as, or say which right it lacks."""
    token = app_token(forge.app_id, secret, datetime.now(UTC)) if forge.app_id else secret
    if not (token.isascii() and token.isprintable()) or " " in token:
        raise FailedPrecondition("The token has characters that no token has; copy it again.")
    check_kind = _check_app if forge.app_id else _check_gitlab if forge.type == "gitlab" else _check_token
    try:
        return check_kind(_Questions(http, forge, path, token), path)
    except (ValueError, LookupError, TypeError, AttributeError):
        raise FailedPrecondition(
            f"{api_root(forge)} does not answer as {forge.type} does; check --type and --url."
        ) from None


def _check_token(ask: _Questions, path: str) -> str:
    """Gitea's API follows GitHub's in all of this."""
    user, repository = ask.get("/user"), ask.json(f"/repos/{path}")
    account = str(user.json()["login"])
    if repository.get("archived") or not repository["permissions"]["push"]:
        raise FailedPrecondition(f"{account} cannot push to {path}; give that account write access.")
    # Only GitHub's classic tokens tell their scopes.
    scopes = set(user.headers.get("x-oauth-scopes", "repo").replace(",", " ").split())
    if "repo" not in scopes and (repository["private"] or "public_repo" not in scopes):
        raise ask.lacking("lacks the scope repo")
    if repository.get("has_issues"):
        ask.get(f"/repos/{path}/issues")
    return account


def _check_gitlab(ask: _Questions, path: str) -> str:
    account, project = str(ask.json("/user")["username"]), ask.json(f"/projects/{quote(path, safe='')}")
    levels = [each["access_level"] for each in project["permissions"].values() if each]
    if project.get("archived") or max(levels, default=0) < _GITLAB_DEVELOPER:
        raise FailedPrecondition(f"{account} cannot push to {path}; give that account the role Developer.")
    return account


def _check_app(ask: _Questions, path: str) -> str:
    installation = ask.json(f"/repos/{path}/installation")
    granted = installation["permissions"]
    missing = [name for name in _APP_WRITES if granted.get(name) != "write"]
    if missing := missing + [name for name in _APP_READS if name not in granted]:
        raise ask.lacking(f"lacks rights to {', '.join(missing)}")
    return f"{installation['app_slug']}[bot]"
