"""The gateway's settings."""

from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, model_validator

from taskyard.rpc.channels import DEFAULT_GRPC_PORT, DEFAULT_HTTP_PORT, is_loopback
from taskyard.rpc.settings import ServerSettings, Several


class GatewaySettings(ServerSettings):
    """Serves the API over HTTP, webhooks, and the web console."""

    listen: str = Field(default=f"127.0.0.1:{DEFAULT_HTTP_PORT}", description="HOST:PORT to serve HTTP on.")
    server: str = Field(
        default=f"127.0.0.1:{DEFAULT_GRPC_PORT}",
        description="The scheduler's HOST:PORT, or several with commas between.",
    )
    public_server: str = Field(
        default="", description="The scheduler's HOST:PORT for invited machines, if that is not `--server`."
    )
    allowed_host: Several = Field(
        default_factory=list,
        description="A name, beyond loopback, under which callers reach it. `*` stands for any text.",
    )
    trusted_proxy: Several = Field(
        default_factory=list,
        description="The address or network of a proxy whose X-Forwarded-For names the real caller.",
    )
    console_url: str = Field(default="", description="The console's address, as browsers reach it.")
    oidc_issuer: str = Field(default="", description="The OpenID Connect provider that signs people in.")
    oidc_client_id: str = Field(default="", description="This gateway's client ID at that provider.")
    oidc_client_secret: str = Field(default="", description="Its secret, unless it is a public client.")
    oidc_domain: Several = Field(default_factory=list, description="An e-mail domain that may sign in.")
    oidc_group: Several = Field(default_factory=list, description="A group that may sign in.")
    oidc_groups_claim: str = Field(default="groups", description="The claim that lists someone's groups.")
    oidc_scope: Several = Field(default_factory=list, description="A scope beside `openid` and `email`.")
    oidc_role: Literal["member", "viewer"] = Field(default="member", description="The role of someone new.")
    sign_in_token: str = Field(
        default="", description="A token of the kind sign_in, to start their sessions."
    )

    @model_validator(mode="after")
    def _provider_is_complete(self) -> Self:
        if not self.oidc_issuer:
            return self
        issuer = urlsplit(self.oidc_issuer)
        if issuer.scheme != "https" and not (issuer.scheme == "http" and is_loopback(issuer.hostname or "")):
            raise ValueError("TASKYARD_OIDC_ISSUER must start with https://, unless it is on loopback")
        if not (self.oidc_client_id and self.sign_in_token):
            raise ValueError("TASKYARD_OIDC_ISSUER needs TASKYARD_OIDC_CLIENT_ID and TASKYARD_SIGN_IN_TOKEN")
        if not (self.oidc_domain or self.oidc_group):
            raise ValueError("Say who may sign in, with TASKYARD_OIDC_DOMAIN or TASKYARD_OIDC_GROUP")
        return self
