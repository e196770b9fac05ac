"""The two ways to sign in to GitHub: with an access token, or as an app that is installed there."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import httpx

from taskyard.connector.forges import problems
from taskyard.connector.forges.api import Api, Rejected
from taskyard.core.errors import InvalidArgument
from taskyard.core.forges.addresses import api_root
from taskyard.core.forges.github_apps import app_token
from taskyard.core.forges.model import Account
from taskyard.v1.credential_pb2 import GitCredential
from taskyard.v1.forge_pb2 import Forge

_APP_RIGHTS = {
    "contents": "write",
    "issues": "write",
    "pull_requests": "write",
    "checks": "read",
    "statuses": "read",
}
_RENEWAL_MARGIN = timedelta(minutes=5)


def _headers(token: str) -> dict[str, str]:
    return {
        "authorization": f"Bearer {token}",
        "accept": "application/vnd.github+json",
        "x-github-api-version": "2022-11-28",
    }


@dataclass(frozen=True)
class Token:
    """A token that GitHub gave to an app."""

    value: str
    expire_time: datetime
    rights: dict[str, str]


class TokenAccess:
    """One account's token serves for every repository."""

    def __init__(self, forge: Forge, http: httpx.Client, secrets: Callable[[str], str]) -> None:
        self.api = Api(http, api_root(forge), lambda: _headers(secrets(forge.token_secret)))

    def account(self) -> Account:
        """The token's owner."""
        user = self.api.get("/user")
        return Account(user["login"], str(user["id"]))

    def api_for(self, path: str) -> Api:
        """The way to a repository."""
        return self.api

    def check_rights(self, path: str, repository: Any) -> None:
        """Raise `NoRights` unless the account may write to the repository."""
        if not repository.get("permissions", {}).get("push"):
            raise problems.NoRights(f"The account may not write to {path}.")


class AppAccess:
    """An app proves itself with its private key, and gets an hour's token from each owner's installation."""

    def __init__(self, forge: Forge, http: httpx.Client, secrets: Callable[[str], str]) -> None:
        self._forge, self._secrets = forge, secrets
        self._tokens: dict[str, Token] = {}  # By owner.
        self.api = Api(http, api_root(forge), lambda: _headers(self._proof()))

    def account(self) -> Account:
        """The account that GitHub keeps for the app."""
        return Account(f"{self.api.get('/app')['slug']}[bot]", is_bot=True)

    def api_for(self, path: str) -> Api:
        """The way to a repository. This makes no request."""
        # A token is refused before its time when the app is installed anew.
        return self.api.signed_in_as(lambda: _headers(self._token(path).value), lambda: self._forget(path))

    def check_rights(self, path: str, repository: Any) -> None:
        """Raise `NoRights` unless the installation grants all that the connector needs."""
        granted = self._token(path).rights
        if lacking := [
            f"{name}: {how}" for name, how in _APP_RIGHTS.items() if granted.get(name) not in (how, "write")
        ]:
            self._forget(path)  # A token keeps the rights that it was made with.
            raise problems.NoRights(
                f"The app lacks these permissions for {path}: {', '.join(lacking)}.",
                "Add them in the app's settings, and accept them in its installation.",
            )

    def git_credential(self, path: str, *, write: bool) -> GitCredential:
        """A new token that reaches only the contents of this one repository."""
        rights = {"contents": "write" if write else "read"}
        token = self._new_token(path, repositories=[path.partition("/")[2]], permissions=rights)
        credential = GitCredential(username="x-access-token", password=token.value)
        credential.expire_time.FromDatetime(token.expire_time)
        return credential

    def _forget(self, path: str) -> None:
        self._tokens.pop(_owner(path), None)

    def _token(self, path: str) -> Token:
        known = self._tokens.get(owner := _owner(path))
        if not known or known.expire_time - self.api.now() < _RENEWAL_MARGIN:
            known = self._tokens[owner] = self._new_token(path)
        return known

    def _new_token(self, path: str, **bounds: object) -> Token:
        try:
            installation = self.api.get(f"/repos/{path}/installation")["id"]
            made = self.api.send("POST", f"/app/installations/{installation}/access_tokens", bounds)
        except problems.Missing as error:
            raise problems.Missing(
                f"The app is not installed on {path}, or there is no such repository.",
                "Install the app on the repository, or correct the repository's `url`.",
            ) from error
        except Rejected as error:  # The installation does not grant what was asked for.
            raise problems.NoRights(error.message) from error
        return Token(made["token"], datetime.fromisoformat(made["expires_at"]), made.get("permissions", {}))

    def _proof(self) -> str:
        """A signed claim to be the app."""
        name = self._forge.app_key_secret
        # Where a variable cannot hold line breaks, people write them as `\n`.
        pem = self._secrets(name).replace("\\n", "\n")
        try:
            return app_token(self._forge.app_id, pem, self.api.now())
        except InvalidArgument:
            raise problems.BadToken(
                f"The secret {name} is not an RSA private key.",
                "Put the whole `.pem` file from the app's settings in that secret.",
            ) from None


def _owner(path: str) -> str:
    return path.partition("/")[0].lower()
