"""ID tokens that no honest provider would issue, and settings that would admit everyone."""

import time

import pytest
from joserfc import jwt
from joserfc.jwk import ECKey, KeySet, OctKey

from taskyard.core.errors import Unauthenticated
from taskyard.gateway.identity_provider import IdentityProvider
from taskyard.gateway.settings import GatewaySettings

SETTINGS = {
    "oidc_issuer": "https://id.example.com/",
    "oidc_client_id": "taskyard",
    "oidc_domain": ["example.com"],
    "sign_in_token": "a-dummy-token",
}
KEY = ECKey.generate_key(auto_kid=True)


def verify(key=KEY, algorithm="ES256", **changes):
    claims = {"iss": "https://id.example.com", "aud": "taskyard", "nonce": "n", "sub": "ada"}
    claims = {
        name: value for name, value in (claims | {"exp": int(time.time()) + 60} | changes).items() if value
    }
    token = jwt.encode({"alg": algorithm, "kid": KEY.kid}, claims, key)
    return IdentityProvider(GatewaySettings(**SETTINGS)).verify(
        token, KeySet([KEY]).as_dict(private=False), "n"
    )


def test_a_token_for_us_among_others_is_accepted():
    assert verify(aud=["other", "taskyard"], azp="taskyard")["sub"] == "ada"


@pytest.mark.parametrize(
    ("changes", "advice"),
    [
        ({"iss": "https://id.example.org"}, "TASKYARD_OIDC_ISSUER"),
        ({"aud": "other"}, "TASKYARD_OIDC_CLIENT_ID"),
        ({"aud": ["other", "taskyard"], "azp": "other"}, "TASKYARD_OIDC_CLIENT_ID"),
        ({"nonce": "m"}, "nonce"),
        ({"nonce": None}, "nonce"),
        ({"exp": 1}, "expired"),
        ({"key": ECKey.generate_key()}, "not signed"),
        ({"key": OctKey.generate_key(), "algorithm": "HS256"}, "not signed"),
    ],
)
def test_any_other_token_is_refused(changes, advice):
    with pytest.raises(Unauthenticated, match=advice):
        verify(**changes)


@pytest.mark.parametrize(
    ("changes", "advice"),
    [
        ({"oidc_domain": []}, "TASKYARD_OIDC_DOMAIN"),
        ({"sign_in_token": ""}, "TASKYARD_SIGN_IN_TOKEN"),
        ({"oidc_issuer": "http://id.example.com"}, "https"),
    ],
)
def test_unsafe_or_incomplete_settings_are_refused(changes, advice):
    with pytest.raises(ValueError, match=advice):
        GatewaySettings(**SETTINGS | changes)
