"""The gateway's settings."""

from pydantic import Field

from taskyard.rpc.channels import DEFAULT_GRPC_PORT, DEFAULT_HTTP_PORT
from taskyard.rpc.settings import ServerSettings, Several


class GatewaySettings(ServerSettings):
    """Serves the API over HTTP, webhooks, and the web console."""

    listen: str = Field(default=f"127.0.0.1:{DEFAULT_HTTP_PORT}", description="HOST:PORT to serve HTTP on.")
    server: str = Field(
        default=f"127.0.0.1:{DEFAULT_GRPC_PORT}",
        description="The scheduler's HOST:PORT, or several with commas between.",
    )
    allowed_host: Several = Field(
        default_factory=list,
        description="A name, beyond loopback, under which callers reach it. `*` stands for any text.",
    )
    trusted_proxy: Several = Field(
        default_factory=list,
        description="The address or network of a proxy whose X-Forwarded-For names the real caller.",
    )
