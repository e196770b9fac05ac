"""`taskyard up`, and the help of `taskyard serve`."""

import getpass
import hashlib
import os
import secrets
import shutil
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import click

from taskyard.cli import connector, terminal
from taskyard.cli.listening import LOOPBACK, Listening, listening
from taskyard.cli.serve import SERVICES
from taskyard.cli.supervisor import Child, Supervisor, hold_lock, reserve_port
from taskyard.client import Client, paged
from taskyard.core.capabilities import SANDBOX
from taskyard.core.errors import AlreadyExists, Unauthenticated
from taskyard.core.providers import CODING_TOOLS
from taskyard.core.remedies import Remedy
from taskyard.rpc.channels import DEFAULT_GRPC_PORT, DEFAULT_HTTP_PORT
from taskyard.rpc.home import Profile, home
from taskyard.v1.agent_pb2 import Agent, CreateAgentRequest, ListAgentsRequest, Sandbox
from taskyard.v1.runtime_pb2 import PROVIDER_STATE_MISSING, GetRuntimeRequest
from taskyard.v1.session_pb2 import CreateSignInLinkRequest
from taskyard.v1.token_pb2 import GetCallerRequest

_PORT = click.IntRange(0, 65535)
_DRAIN = "5s"  # Ctrl-C should not take minutes, and a task that is handed back loses nothing.
# Variables that would mislead, or that only some of the services may know.
_WITHHELD = (
    *("SERVER", "TOKEN", "WORKSPACE", "STORE", "LISTEN", "METRICS_LISTEN", "HEALTH_LISTEN"),
    *("TLS_CA", "TLS_CERT", "TLS_KEY", "TLS_CLIENT_CA"),
    *("DATABASE_URL", "SERVICE_TOKEN", "OPERATOR_TOKEN", "MEMBER_TOKEN", "RUNTIME_TOKEN", "CONNECTOR_TOKEN"),
    *("SIGN_IN_TOKEN", "OIDC_CLIENT_SECRET"),
)


@click.command()
@click.argument("service", type=click.Choice(SERVICES))
def serve(service: str) -> None:
    """Run one service. `taskyard serve SERVICE --help` lists its settings."""
    # `main` starts services itself, so this only explains and refuses.
    raise click.UsageError(f"Write `taskyard serve {service}` first, and its options after that.")


def _local_profile(where: Listening, grpc: str, http: str) -> Profile:
    profile, server = Profile.load(), where.local(grpc)
    if not profile.service_token:
        if profile.server not in ("", server):
            terminal.warn(
                f"Commands will now call this machine; go back with `taskyard login {profile.server}`."
            )
        ours = (address for address, other in profile.others.items() if other.get("service_token"))
        profile = profile.switched_to(next(ours, server))
    if not profile.service_token:
        token, runtime_token, service_token = (secrets.token_hex(24) for _ in range(3))
        profile = Profile(
            token=token, runtime_token=runtime_token, service_token=service_token, others=profile.others
        )
    # A profile from an earlier release has none.
    profile.connector_token = profile.connector_token or secrets.token_hex(24)
    profile.server = server
    profile.console = f"{'https' if where.tls else 'http'}://{where.from_afar(http)}"
    profile.public_server = where.from_afar(grpc) if where.tls else ""
    profile.tls_ca = str(where.tls.ca) if where.tls else ""
    profile.save()
    return profile


def _child(service: str, **settings: str) -> Child:
    withheld = {f"TASKYARD_{name}" for name in _WITHHELD}
    if service != "connector":
        withheld |= set(filter(connector.is_for_connector_alone, os.environ))
    environment = {name: value for name, value in os.environ.items() if name not in withheld}
    environment |= {f"TASKYARD_{name.upper()}": value for name, value in settings.items() if value}
    return Child(service, environment)


def _user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "admin"


def _console_url(profile: Profile) -> str:
    return os.environ.get("TASKYARD_CONSOLE_URL", "").rstrip("/") or profile.console


def _sign_in_token(profile: Profile) -> str:
    """The secret that the gateway and the store share if there is an identity provider, on every start."""
    if not os.environ.get("TASKYARD_OIDC_ISSUER"):
        return ""
    return hashlib.sha256(f"sign-in {profile.service_token}".encode()).hexdigest()


def _servers(profile: Profile, where: Listening, store: str, grpc: str, http: str) -> list[Child]:
    return [
        _child(
            "task-store",
            listen=store,
            database_url=os.environ.get("TASKYARD_DATABASE_URL", ""),
            service_token=profile.service_token,
            operator_token=profile.token,
            first_person=_user_name(),
            console_url=_console_url(profile),
            sign_in_token=_sign_in_token(profile),
            runtime_token=profile.runtime_token,
            connector_token=profile.connector_token,
        ),
        _child(
            "scheduler",
            listen=grpc,
            store=store,
            service_token=profile.service_token,
            drain_timeout=os.environ.get("TASKYARD_DRAIN_TIMEOUT") or _DRAIN,
            **where.serving(),
        ),
        _child(
            "gateway",
            listen=http,
            sign_in_token=_sign_in_token(profile),
            oidc_client_secret=os.environ.get("TASKYARD_OIDC_CLIENT_SECRET", ""),
            server=profile.server,
            public_server=profile.public_server,
            tls_ca=profile.tls_ca,
            allowed_host=" ".join([*where.names, os.environ.get("TASKYARD_ALLOWED_HOST", "")]).strip(),
            **where.serving(),
        ),
    ]


def _connector(profile: Profile) -> Child:
    console = _console_url(profile)
    child = _child(
        "connector",
        server=profile.server,
        token=profile.connector_token,
        tls_ca=profile.tls_ca,
        console_url=console,
    )
    child.wait_until_needed = lambda stopping: connector.wait_until_needed(profile, stopping)
    return child


def _runtime(profile: Profile, run_as: str | None) -> Child:
    data_dir = os.environ.get("TASKYARD_DATA_DIR", "")
    if run_as and not data_dir:  # That user must reach its work folders, so they cannot be beside our tokens.
        data_dir = f"/var/lib/taskyard/{hashlib.sha256(bytes(home())).hexdigest()[:8]}"
    tls_ca = profile.tls_ca
    if run_as and tls_ca:  # That user's tools call Taskyard too, and cannot enter our home folder.
        Path(data_dir).absolute().parent.mkdir(mode=0o711, parents=True, exist_ok=True)
        tls_ca = shutil.copyfile(tls_ca, f"{data_dir.rstrip('/')}-ca.crt")
        Path(tls_ca).chmod(0o644)
    return _child(
        "runtime-agent",
        server=profile.server,
        tls_ca=tls_ca,
        token=profile.runtime_token,
        run_as=run_as or "",
        data_dir=data_dir,
    )


def _adopt_tools(client: Client, runtime_id: str) -> None:
    """Make an agent for each tool, when it is first found. One that the user deleted stays deleted."""
    runtime = client.runtimes.GetRuntime(GetRuntimeRequest(runtime=runtime_id)).runtime
    # The sandbox has never been run on macOS, and would shut out the logins that are in its Keychain.
    tools, can_confine = runtime.providers, SANDBOX in runtime.capabilities and sys.platform != "darwin"
    found = [tool for tool in tools if tool.name in CODING_TOOLS and tool.state != PROVIDER_STATE_MISSING]
    record = home() / "tools-found"
    known = record.read_text().split() if record.exists() else []
    for tool in found:
        if tool.remedy:
            terminal.warn(f"{tool.name}: {tool.remedy}")
        if tool.name not in known:
            known.append(tool.name)
            agent = Agent(
                name=tool.name,
                provider=tool.name,
                wait_for_quota=True,
                sandbox=Sandbox(enabled=True) if can_confine else None,
            )
            with suppress(AlreadyExists):
                client.agents.CreateAgent(CreateAgentRequest(agent=agent))
                if not can_confine:
                    remedy = runtime.capability_remedies.get(SANDBOX, "")
                    terminal.warn(
                        f"Agent {tool.name} has no sandbox, so it can read all that you can. {remedy}"
                    )
    record.write_text("".join(f"{name}\n" for name in known))


def _welcome(profile: Profile, runtime: Child | None) -> None:
    with Client(profile.server, profile.token, workspace="default") as client:
        try:
            client.tokens.GetCaller(GetCallerRequest())
        except Unauthenticated as error:
            raise Unauthenticated(
                f"The saved token no longer works; delete {home() / 'profile.json'} to get new ones."
            ) from error
        if runtime:
            _adopt_tools(client, runtime.announcement.split()[-1])
        agents = [agent.name for agent in paged(client.agents.ListAgents, ListAgentsRequest())]
        link = client.sessions.CreateSignInLink(CreateSignInLinkRequest()).secret
    rows = {
        "Console": f"{profile.console}/login#token={link}",
        "Agents": ", ".join(agents) or "none yet; `taskyard doctor` says how to install a tool",
        "Logs": str(home() / "logs"),
    }
    if profile.tls_ca:
        rows["CA"] = f"{profile.tls_ca}, for browsers and other machines to trust"
    hints = {"In another terminal": 'taskyard run "fix the failing test" --repo .'}
    if not agents:
        hints = {"Make an agent": Remedy.CREATE_AGENT.command()} | hints
    if not runtime:
        hints = {"Start a runtime": Remedy.START_RUNTIME.command()} | hints
    # All of this is written at once, so that a script which waits for "ready" finds the rest too.
    with terminal.console():
        terminal.say(("Taskyard is ready", "bold green"), f" on {profile.server}. Ctrl-C stops it.\n")
        for title, value in rows.items():
            terminal.say((f"  {title:<9}", "dim"), value)
        terminal.say()
        for purpose, command in hints.items():
            terminal.suggest(purpose, command)


@click.command()
@click.option(
    "--port",
    type=_PORT,
    metavar="PORT",
    default=DEFAULT_GRPC_PORT,
    show_default=True,
    help="For gRPC; 0 picks one.",
)
@click.option(
    "--http-port",
    type=_PORT,
    metavar="PORT",
    default=DEFAULT_HTTP_PORT,
    show_default=True,
    help="For the console.",
)
@click.option(
    "--listen", metavar="ADDRESS", default=LOOPBACK, help="0.0.0.0 lets other machines in, over TLS."
)
@click.option(
    "--host-name", "host_names", multiple=True, metavar="NAME", help="A name by which they reach this one."
)
@click.option("--no-runtime", is_flag=True, help="Run no tasks on this machine.")
@click.option(
    "--run-as", metavar="USER", envvar="TASKYARD_RUN_AS", help="As root, run the tools as this user."
)
def up(
    port: int, http_port: int, listen: str, host_names: tuple[str, ...], no_runtime: bool, run_as: str | None
) -> None:
    """Run all of Taskyard on this machine, until Ctrl-C."""
    home().mkdir(mode=0o700, parents=True, exist_ok=True)
    with ExitStack() as stack:
        stack.enter_context(hold_lock(home() / "up.lock"))
        where = listening(listen, host_names)
        grpc = stack.enter_context(reserve_port(port, "--port", host=where.bound))
        http = stack.enter_context(reserve_port(http_port, "--http-port", besides=grpc, host=where.bound))
        store = stack.enter_context(reserve_port(0, "another try"))
        profile = _local_profile(where, grpc, http)
        runtime = None if no_runtime else _runtime(profile, run_as)
        children = [
            *_servers(profile, where, store, grpc, http),
            _connector(profile),
            *([runtime] if runtime else []),
        ]
        Supervisor(children, home() / "logs").run(lambda: _welcome(profile, runtime))
