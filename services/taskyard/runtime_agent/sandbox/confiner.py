"""What a runtime knows about confining: whether it can, and what each agent's sandbox is made of."""

import asyncio
from collections.abc import Callable, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from taskyard.core.hosts import Host
from taskyard.rpc.channels import Endpoint
from taskyard.runtime_agent.sandbox import limits, routes
from taskyard.runtime_agent.sandbox.consent import Consent, Grant
from taskyard.runtime_agent.sandbox.errors import SandboxError
from taskyard.runtime_agent.sandbox.home import PrivateHome
from taskyard.runtime_agent.sandbox.isolation import Isolation, can_reach
from taskyard.runtime_agent.sandbox.needs import NEEDS, REGISTRIES, Needs
from taskyard.runtime_agent.sandbox.network import Network
from taskyard.runtime_agent.sandbox.offline import Offline
from taskyard.runtime_agent.sandbox.sandbox import Place, Plan
from taskyard.runtime_agent.sandbox.view import Access
from taskyard.runtime_agent.system.account import Account
from taskyard.v1.agent_pb2 import Agent

# These name places outside the sandbox. Without them, programs use their private home.
_LEFT_OUTSIDE = (
    *("XDG_*", "CARGO_HOME", "COREPACK_HOME", "PNPM_HOME", "BUN_INSTALL", "MISE_CACHE_DIR", "MISE_STATE_DIR"),
    *("TASKYARD_TLS_*", "TASKYARD_ALLOW_PLAINTEXT"),
)


class Confiner:
    """It confines nothing until `prove` has seen that it can."""

    def __init__(
        self, consent: Consent, account: Account, env: Mapping[str, str], private: Sequence[Path]
    ) -> None:
        """`env` is what every tool gets, and `private` the runtime's own files, which no sandbox shows."""
        self.consent = consent.with_real_paths(Path(env["HOME"]))
        self.remedy = "It has not tried yet."  # what its owner must do before it can confine; empty if it can
        self._account = account
        self._env = env
        self._home = Path(env["HOME"])
        self._private = private
        self._isolation: Isolation | None = None

    async def prove(self) -> None:
        """Try a sandbox out, with the software that is installed now."""
        try:
            self._isolation = await asyncio.to_thread(
                Isolation.prove, self._env, self._account, self._home, self._private
            )
            self.remedy = ""
        except SandboxError as error:  # Attempts that are under way go on with what worked before.
            self.remedy = str(error)

    def applies_to(self, agent: Agent) -> bool:
        """Whether this agent's tasks run in a sandbox here."""
        return self.consent.required or agent.sandbox.enabled

    def offline(self, write: Iterable[Path], read: Iterable[Path]) -> Offline:
        """A sandbox that shows only the software and these folders, and has no network."""
        isolation = self._proven()
        view = isolation.view.with_paths(Access.READ, read).with_paths(Access.WRITE, write)
        return Offline(isolation, view)

    def plan(
        self,
        agent: Agent,
        place: Place,
        env: Mapping[str, str],
        scheduler: Endpoint,
        notice: Callable[[str], None],
    ) -> Plan:
        """Work out an attempt's sandbox, from the `env` that it would have outside, and fill its home."""
        isolation, needs, asked = self._proven(), NEEDS[agent.provider], agent.sandbox
        from_agent = {*agent.env, *agent.secrets}
        grants = [self._grant(path, Access.READ) for path in asked.read]
        grants += [self._grant(path, Access.WRITE) for path in asked.write]
        hosts = [*map(Host, (*REGISTRIES, *needs.hosts)), *self.consent.hosts_for(asked)]
        home = self._fill_home(place.home, needs, env, agent)

        named = [Path(env[name]) for name in needs.file_variables if name in env and name not in from_agent]
        shared = [path for path in (*home.shared, *named) if can_reach(self._account, path)]
        view = isolation.view.with_paths(Access.READ, [*place.read, *shared])
        view = view.with_paths(Access.WRITE, [*place.write, home.path])
        for grant in grants:
            view = view.with_grant(grant.access, grant.path, grant.real)

        dropped = (*_LEFT_OUTSIDE, *(folder.variable for folder in needs.folders))
        inside = {name: env[name] for name in env if not any(fnmatchcase(name, each) for each in dropped)}
        network = Network(notice)
        inside |= routes.to_hosts(network, hosts) | routes.to_scheduler(network, scheduler)
        arguments: list[str] = []
        if (api := needs.api_key) and (to_model := routes.to_model(network, api, env, from_agent, hosts)):
            inside |= to_model
            arguments = [word.format(url=to_model[api.url_variable]) for word in api.arguments]

        can_limit = limits.can_limit_processes(self._account)
        if asked.max_processes and not can_limit:
            notice("The limit on processes is left out: it needs Linux 5.14, and a user other than root.")
        return Plan(
            isolation=isolation,
            account=self._account,
            view=view,
            inodes={str(grant.real): grant.inode for grant in grants},
            temporary=place.temporary,
            home=home,
            network=network,
            env=inside | {"HOME": str(home.path)},
            arguments=arguments,
            memory=self.consent.memory_for(asked),
            max_processes=self.consent.processes_for(asked) if can_limit else 0,
        )

    def _proven(self) -> Isolation:
        if not self._isolation:
            raise SandboxError(f"This runtime cannot make a sandbox. {self.remedy}")
        return self._isolation

    def _grant(self, path: str, access: Access) -> Grant:
        return self.consent.grant(path, access, self._home, self._private)

    def _fill_home(self, path: Path, needs: Needs, env: Mapping[str, str], agent: Agent) -> PrivateHome:
        home = PrivateHome(path, self._account)
        home.create(self._home)
        for folder in needs.folders:
            if folder.variable in agent.env:  # the agent's choice of folder is a path like any other
                source = self._grant(agent.env[folder.variable], Access.READ).real
            else:
                source = self._home / (env.get(folder.variable) or folder.default)
            home.bring_in(folder, source)
        return home
