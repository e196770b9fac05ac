"""The ways out of a sandbox, and the variables that tell its programs of them."""

import secrets
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from urllib.parse import urlsplit

from taskyard.core.hosts import Host
from taskyard.rpc.channels import Endpoint
from taskyard.runtime_agent.sandbox import dialling, proxy
from taskyard.runtime_agent.sandbox.dialling import AllowList
from taskyard.runtime_agent.sandbox.errors import SandboxError
from taskyard.runtime_agent.sandbox.needs import ApiKey
from taskyard.runtime_agent.sandbox.network import Network

# The tool's own servers are on the sandbox's loopback, which the proxy, being outside, cannot reach.
_DIRECT = "localhost,127.0.0.1,::1"


def to_hosts(network: Network, hosts: Sequence[Host]) -> dict[str, str]:
    """Open the proxy, and the ports of the machine's loopback that are allowed. This comes first."""
    for host in hosts:
        if host.is_loopback:
            network.forward(host)
    url = "http://" + network.offer(partial(proxy.serve_proxy, AllowList(hosts).connect))
    variables = {"HTTP_PROXY": url, "HTTPS_PROXY": url, "ALL_PROXY": url, "NO_PROXY": _DIRECT}
    # Node's own `fetch` ignores these variables unless it is told.
    return (
        variables | {name.lower(): value for name, value in variables.items()} | {"NODE_USE_ENV_PROXY": "1"}
    )


def to_scheduler(network: Network, scheduler: Endpoint) -> dict[str, str]:
    """Open the way for the `taskyard` command."""
    return {"TASKYARD_SERVER": network.offer(partial(proxy.serve_scheduler, scheduler))}


def to_model(
    network: Network, api: ApiKey, env: Mapping[str, str], from_agent: Collection[str], hosts: Sequence[Host]
) -> dict[str, str]:
    """Open the way to the model's API, and give the tool a stand-in for each of the runtime's keys.

    `from_agent` names the variables that the agent set or was granted. Such a key is the tool's to hold, and
    such a URL leads to a private address only if `hosts` allows that.
    """
    names = [name for name in api.variables if env.get(name) and name not in from_agent]
    url = env.get(api.url_variable) or (api.default_url if names else "")
    if not url or (api.arguments and not names):
        return {}
    try:
        base = urlsplit(url.strip())
        if base.scheme not in ("http", "https"):
            raise ValueError("it must start with http:// or https://")
        host = proxy.host_of(base)
    except ValueError as error:
        raise SandboxError(f"{api.url_variable} is not a URL: {error}.") from error
    connect = dialling.connect
    if api.url_variable in from_agent:
        connect = AllowList([*hosts, *([] if host.is_private else [host])]).connect
    stand_ins = {name: f"taskyard-stand-in-{secrets.token_hex(16)}" for name in names}
    keys = {stand_in: env[name].strip() for name, stand_in in stand_ins.items()}
    address = network.offer(partial(proxy.serve_api, connect, base, keys))
    return stand_ins | {api.url_variable: base._replace(scheme="http", netloc=address).geturl()}
