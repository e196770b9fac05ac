"""OpenID Connect: sending a browser to the provider, and checking what it comes back with.

Its libraries are slow to load, so the gateway imports this module only if a provider is configured.
"""

import base64
import contextlib
import hashlib
import secrets
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import httpx
from joserfc import jwt
from joserfc.errors import ClaimError, JoseError
from joserfc.jwk import KeySet

from taskyard.core.errors import PermissionDenied, Unauthenticated, Unavailable
from taskyard.core.text import headline
from taskyard.gateway.settings import GatewaySettings

_CALL_SECONDS = 10
_CLOCK_SKEW_SECONDS = 120
# Only the provider can sign with these. With `none` or HMAC, so could others.
_ALGORITHMS = [f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)]
_CLAIM_PROBLEMS = {
    "iss": "names another issuer; ask an admin to check TASKYARD_OIDC_ISSUER",
    "aud": "is for another audience; ask an admin to check TASKYARD_OIDC_CLIENT_ID",
    "azp": "is for another audience; ask an admin to check TASKYARD_OIDC_CLIENT_ID",
    "nonce": "has the nonce of another sign-in; start again",
    "exp": "has expired; start again, and if that fails ask an admin to check the gateway's clock",
}


@dataclass(frozen=True)
class Identity:
    """Someone whom the provider vouches for, and whom the settings admit."""

    issuer_and_subject: str
    email: str


class IdentityProvider:
    """The provider that the settings name. Sign-ins are rare, so each reads its metadata and keys afresh."""

    def __init__(self, settings: GatewaySettings) -> None:
        self._settings = settings

    async def begin(self, redirect_uri: str) -> tuple[str, dict[str, str]]:
        """The address to send a browser to, and the secrets that it must bring back to `finish`."""
        kept = {name: secrets.token_urlsafe(32) for name in ("state", "nonce", "code_verifier")}
        challenge = base64.urlsafe_b64encode(hashlib.sha256(kept["code_verifier"].encode()).digest())
        query = {
            "response_type": "code",
            "client_id": self._settings.oidc_client_id,
            "redirect_uri": redirect_uri,
            "scope": " ".join(dict.fromkeys(["openid", "email", *self._settings.oidc_scope])),
            "state": kept["state"],
            "nonce": kept["nonce"],
            "code_challenge": challenge.decode().rstrip("="),
            "code_challenge_method": "S256",
        }
        async with self._client() as (_, metadata):
            return str(httpx.URL(metadata["authorization_endpoint"]).copy_merge_params(query)), kept

    async def finish(self, redirect_uri: str, query: Mapping[str, str], kept: Mapping[str, str]) -> Identity:
        """Trade the code that a browser has brought back for the identity of its user."""
        state = kept.get("state", "")
        if not (state and secrets.compare_digest(state.encode(), query.get("state", "").encode())):
            raise _refusal(
                "This browser did not start that sign-in, or took too long (wrong state); start again"
            )
        if "code" not in query:
            raise _refusal(
                f"The identity provider said {headline(query.get('error', ''), 60)!r}; start again"
            )
        grant = {
            "code": query["code"],
            "redirect_uri": redirect_uri,
            "code_verifier": kept.get("code_verifier", ""),
        }
        async with self._client() as (client, metadata):
            tokens = await self._redeem(client, metadata, grant)
            keys = await _get(client, metadata["jwks_uri"])
            claims = self.verify(tokens["id_token"], keys, kept.get("nonce", ""))
            # Some providers keep the ID token small, and tell the rest when asked.
            wanted = {"email", "email_verified"}
            if self._settings.oidc_group:
                wanted.add(self._settings.oidc_groups_claim)
            if not wanted <= claims.keys() and "userinfo_endpoint" in metadata:
                more = await _get(
                    client, metadata["userinfo_endpoint"], authorization=f"Bearer {tokens['access_token']}"
                )
                claims = claims | more if more.get("sub") == claims["sub"] else claims
        return self.admit(claims)

    def verify(self, id_token: str, keys: Any, nonce: str) -> dict[str, Any]:
        """The claims of an ID token that the provider has signed, for us and for this sign-in."""
        expected = jwt.JWTClaimsRegistry(
            leeway=_CLOCK_SKEW_SECONDS,
            iss={"essential": True, "values": self._issuers},
            aud={"essential": True, "value": self._settings.oidc_client_id},
            azp={"value": self._settings.oidc_client_id},
            nonce={"essential": True, "values": [nonce]},
            sub={"essential": True},
            exp={"essential": True},
        )
        try:
            claims = jwt.decode(id_token, KeySet.import_key_set(keys), _ALGORITHMS).claims
            expected.validate(claims)
        except (JoseError, ValueError) as error:
            claim = error.claim if isinstance(error, ClaimError) else ""
            problem = _CLAIM_PROBLEMS.get(claim, "is not signed and formed as it must be; tell an admin")
            raise _refusal(f"The identity provider's answer {problem}") from error
        return claims

    def admit(self, claims: Mapping[str, Any]) -> Identity:
        """The identity in these claims, if its address is verified and within the settings' limits."""
        email, settings = str(claims.get("email", "")), self._settings
        if "@" not in email or claims.get("email_verified") not in (True, "true"):
            raise _refusal(
                "Your e-mail address is not verified; verify it at your identity provider, and retry"
            )
        domains = {domain.lower().removeprefix("@") for domain in settings.oidc_domain}
        if domains and email.rpartition("@")[2].lower() not in domains:
            raise PermissionDenied(
                f"{headline(email, 100)} is of no domain that may sign in here; use your work account.",
                "NOT_ALLOWED",
            )
        groups = claims.get(settings.oidc_groups_claim) or []
        groups = groups if isinstance(groups, list) else [groups]
        if settings.oidc_group and not any(group in groups for group in settings.oidc_group):
            raise PermissionDenied(
                "You are in no group that may sign in here; ask an admin to add you to one.", "NOT_ALLOWED"
            )
        return Identity(f"{self._issuers[0]} {claims['sub']}", email)

    @property
    def _issuers(self) -> list[str]:
        """The issuer with and without a final slash, which people get wrong when they copy it."""
        bare = self._settings.oidc_issuer.rstrip("/")
        return [bare, f"{bare}/"]

    async def _redeem(
        self, client: httpx.AsyncClient, metadata: dict[str, Any], grant: dict[str, str]
    ) -> Any:
        """Trade a code for tokens, proving who we are in a way that the provider supports."""
        client_id, secret = self._settings.oidc_client_id, self._settings.oidc_client_secret
        form, basic = {"grant_type": "authorization_code", **grant}, "client_secret_basic"
        if secret and basic in metadata.get("token_endpoint_auth_methods_supported", [basic]):
            client_auth: httpx.Auth = httpx.BasicAuth(quote(client_id, safe=""), quote(secret, safe=""))
        else:
            client_auth = httpx.Auth()
            form |= {"client_id": client_id} | ({"client_secret": secret} if secret else {})
        answer = await client.post(metadata["token_endpoint"], data=form, auth=client_auth)
        if answer.is_client_error:
            cause = headline(str(answer.json()["error"]), 60)
            raise _refusal(
                f"The identity provider refused the code ({cause}); start "
                "again, and if that fails ask an admin to check TASKYARD_OIDC_CLIENT_SECRET"
            )
        return answer.raise_for_status().json()

    @contextlib.asynccontextmanager
    async def _client(self) -> AsyncIterator[tuple[httpx.AsyncClient, dict[str, Any]]]:
        """A client and the provider's metadata. A failed request in the block becomes one sentence."""
        settings = self._settings
        try:
            async with httpx.AsyncClient(timeout=_CALL_SECONDS) as client:
                metadata = await _get(client, f"{self._issuers[0]}/.well-known/openid-configuration")
                if metadata["issuer"] not in self._issuers:
                    raise _refusal(f"The identity provider {_CLAIM_PROBLEMS['iss']}")
                yield client, metadata
        except (httpx.HTTPError, ValueError, KeyError) as error:
            raise Unavailable(
                f"The identity provider at {settings.oidc_issuer} gave no usable answer "
                f"({type(error).__name__}); try again, or tell an admin.",
                "UNREACHABLE",
            ) from error


async def _get(client: httpx.AsyncClient, url: str, **headers: str) -> dict[str, Any]:
    return dict((await client.get(url, headers=headers)).raise_for_status().json())


def _refusal(sentence: str) -> Unauthenticated:
    return Unauthenticated(f"{sentence}.", "BAD_SIGN_IN")
