"""GitHub's stand-in: signing in, the rate limit, and the check of each request and reply."""

import re
import time
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

from joserfc import jwt
from joserfc.errors import JoseError
from joserfc.jwk import RSAKey

from tests.forge.stand_ins import github_routes
from tests.forge.stand_ins.github_description import description
from tests.forge.stand_ins.server import Reply, Routes, StandIn, refusal

ALLOWANCE = 5000  # Requests an hour, for a person's token and for the smallest installation.
APP_ID = "77"
app_route = Routes()


class GitHub(StandIn):
    """It is reached with a token."""

    type, prefix = "github", "/api/v3"

    def __init__(self, lab):
        self.description, self.allowance = description(), ALLOWANCE
        super().__init__(lab)
        self.log_site = self.url  # GitHub serves logs from another host.
        self.issued = {}  # The installation's tokens.

    @property
    def used(self):
        """How much of the allowance is spent. An answer of 304 is free."""
        return self.answers.total() - self.answers[304]

    def allowance_headers(self):
        return {
            "x-ratelimit-remaining": max(self.allowance - self.used, 0),
            "x-ratelimit-reset": int(time.time()) + 600,
        }

    def respond(self, request):
        if log := re.fullmatch(r"/logs/(\d+)", request.path):
            return Reply(
                200, next(c.log for each in self.projects for c in each.checks if c.id == int(log[1]))
            )
        if self.used >= self.allowance:
            raise refusal(403, "API rate limit exceeded")
        assert request.headers["user-agent"], "GitHub refuses a request without a user agent"
        if request.path == "/api/graphql":
            self.owner_of(request.token)
            return Reply(200, self.description.graphql(request.body, {"repository": self._for_graphql}))
        if moved := re.match(r"/repositories/(\d+)", request.path):  # Only redirects lead here.
            request.path = request.path.replace(moved[0], f"/repos/{self.find_project(moved[1]).path}")
        route = Routes(github_routes.route + app_route).find(request)
        operation, is_issued = (route.method, route.template), request.token in self.issued
        self.description.check_request(
            *operation, request.at, request.query, request.body, by_installation=is_issued
        )
        try:
            request.who = self._app(request.token) if route in app_route else self.owner_of(request.token)
            self._find_repository(request)
            reply = self.call(route, request)
        except Reply as raised:
            reply = raised
        return Reply(
            reply.status, self.description.reply(*operation, reply.status, reply.body), reply.headers
        )

    def _find_repository(self, request):
        if "repo" in request.at:
            request.project = project = self.find_project(path := "{owner}/{repo}".format(**request.at))
            if project.path != path:
                rest = request.path.removeprefix(f"/repos/{path}")
                raise refusal(
                    301,
                    "Moved Permanently",
                    location=f"{self.url}{self.prefix}/repositories/{project.id}{rest}",
                )

    def _for_graphql(self, _info, owner, name, **_defaults):
        def issue(_info, number):
            edits = [
                each.time
                for each in self.find_project(f"{owner}/{name}").tickets[number].notes
                if each.kind == "body"
            ]
            return {"lastEditedAt": github_routes.stamp(edits[-1]) if edits else None}

        return {"issue": issue}

    def _app(self, proof):
        raise refusal(401, "A JSON web token could not be decoded")


class GitHubApp(GitHub):
    """It is reached as an app, which is installed wherever the account `bot` has access."""

    login = "bot[bot]"

    def __init__(self, lab):
        super().__init__(lab)
        self.key, self.token_lifetime = RSAKey.generate_key(2048), timedelta(hours=1)
        self.rights = dict.fromkeys(("contents", "issues", "pull_requests"), "write")
        self.rights |= dict.fromkeys(("checks", "statuses", "actions", "metadata"), "read")

    def record(self, name="hub"):
        return {
            "name": name,
            "type": self.type,
            "url": self.url,
            "app_id": APP_ID,
            "app_key_secret": "FORGE_KEY",
        }

    @property
    def secrets(self):
        return {"FORGE_KEY": self.key.as_pem(private=True).decode()}

    def owner_of(self, token):
        if token in self.issued and self.issued[token].expire_time > datetime.now(UTC):
            return self.login
        raise refusal(401, "Bad credentials")

    def _app(self, proof):
        try:
            claims = jwt.decode(proof, self.key, ["RS256"]).claims
        except (JoseError, ValueError):
            return super()._app(proof)
        if not (
            str(claims["iss"]) == APP_ID and claims["iat"] <= time.time() < claims["exp"] <= time.time() + 600
        ):
            raise refusal(401, "The claims of the JSON web token are wrong")
        return self.login


@app_route("GET /app")
def get_app(forge, request):
    return {"id": int(APP_ID), "slug": "bot", "permissions": forge.rights}


@app_route("GET /repos/{owner}/{repo}/installation")
def get_installation(forge, request):
    return (
        {"id": 5, "permissions": forge.rights}
        if "bot" in request.project.access
        else refusal(404, "Not Found")
    )


@app_route("POST /app/installations/{installation_id}/access_tokens")
def issue_token(forge, request):
    asked = request.body or {}
    rights = asked.get("permissions", dict(forge.rights))
    if any(forge.rights.get(name) not in (how, "write") for name, how in rights.items()):
        return refusal(422, "The permissions requested are not granted to this installation.")
    token, ends = f"ghs_{forge.next_id()}", datetime.now(UTC) + forge.token_lifetime
    forge.issued[token] = SimpleNamespace(
        expire_time=ends, rights=rights, repositories=asked.get("repositories")
    )
    return Reply(201, {"token": token, "expires_at": github_routes.stamp(ends), "permissions": rights})
