"""A real OpenID Connect provider on loopback, and a gateway that signs people in through it."""

import sys

import httpx

from tests.support.environment import variables
from tests.support.ports import reserve_address
from tests.support.waiting import eventually


class Provider:
    def __init__(self, lab):
        address = reserve_address()
        argv = [sys.executable, "-m", "oidc_provider_mock", "--port", address.rpartition(":")[2]]
        process = lab.spawn("identity-provider", [*argv, "--require-nonce", "true"])
        eventually(lambda: "running on" in process.log)
        self.url = f"http://{address}"

    def add_user(self, subject, **claims):
        claims = {"email": f"{subject}@example.com", "email_verified": True} | claims
        httpx.put(f"{self.url}/users/{subject}", json=claims, trust_env=False).raise_for_status()

    def gateway_for(self, workspace, **settings):
        """Start a gateway for the workspace, and return its URL."""
        listen = reserve_address()
        defaults = {
            "listen": listen,
            "oidc_issuer": self.url,
            "oidc_client_id": "taskyard",
            "oidc_client_secret": "a-dummy-secret",
            "oidc_domain": "example.com",
            "sign_in_token": workspace.cluster.create_token(workspace.name, "sign_in"),
        }
        workspace.serve("gateway-with-provider", "gateway", env=variables(defaults | settings))
        return f"http://{listen}"
