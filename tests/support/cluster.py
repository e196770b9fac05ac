"""Stores, schedulers and a gateway, as real processes."""

import itertools
import secrets
import sys
from contextlib import closing, contextmanager
from functools import cached_property
from urllib.parse import urlsplit

from taskyard.client import Client
from taskyard.v1 import token_pb2, workspace_pb2
from tests.support.environment import variables
from tests.support.lab import Lab
from tests.support.ports import reserve_address
from tests.support.workspace import Workspace

# For tests that wait for a runtime to be called offline. A loaded machine can stall a process for seconds.
SHORT_TIMINGS = {
    "heartbeat_interval": "400ms",
    "offline_after": "4s",
    "sweep_interval": "1s",
    "drain_timeout": "1s",
    "checkpoint_interval": "1s",
    "retry_backoff": "100ms",
}
PATIENT_TIMINGS = SHORT_TIMINGS | {"heartbeat_interval": "1s", "offline_after": "45s"}


class Cluster(Lab):
    """`settings` go to its stores, schedulers and gateway, and `env` to its workspaces' processes too.

    If it is `cabled`, schedulers reach stores, and stores PostgreSQL, through `cables`, by the caller's name.
    """

    def __init__(
        self,
        folder,
        *,
        stores=1,
        schedulers=1,
        database_url=None,
        cabled=False,
        env=None,
        python=sys.executable,
        **settings,
    ):
        super().__init__(folder, python)
        self.database_url = database_url or f"sqlite:///{folder / 'taskyard.db'}"
        self.operator_token = secrets.token_hex(16)
        self.service_token = secrets.token_hex(16)
        self.store_addresses = [reserve_address() for _ in range(stores)]
        self.addresses = [reserve_address() for _ in range(schedulers)]
        self.address = ",".join(self.addresses)
        self.common_env = env or {}
        self.env |= self.common_env
        self.cables = {}
        self._cabled = cabled
        self._settings = settings
        self._workspace_numbers = itertools.count(1)

    def _open(self):
        self.stores = self._start("task_store", self.store_addresses, self._store_settings)
        self.schedulers = self._start("scheduler", self.addresses, self._scheduler_settings)
        self.store, self.scheduler = self.stores[0], self.schedulers[0]
        for process in self.processes:
            process.wait_ready()
        self.operator = self.client(self.operator_token)

    def _store_settings(self, name):
        url = self.database_url
        if not url.startswith("sqlite"):
            server = urlsplit(url).netloc.rpartition("@")[2]
            url = url.replace(server, self._route(name, [server]))
        tokens = {"service_token": self.service_token, "operator_token": self.operator_token}
        return {"database_url": url, **tokens}

    def _scheduler_settings(self, name):
        return {"store": self._route(name, self.store_addresses), "service_token": self.service_token}

    def _route(self, caller, targets):
        if self._cabled:
            self.cables[caller] = [self.cable(target) for target in targets]
            targets = [cable.address for cable in self.cables[caller]]
        return ",".join(targets)

    def _start(self, package, addresses, settings_of):
        processes = []
        for number, address in enumerate(addresses, 1):
            name = f"{package}-{number}"
            env = variables(settings_of(name) | self._settings | {"listen": address})
            processes.append(self.serve(name, package, env=env, wait=False))
            processes[-1].address = address
        return processes

    @cached_property
    def gateway(self):
        """Started when it is first asked for. Its `url` has no final slash."""
        [gateway] = self._start("gateway", [reserve_address()], lambda _: {"server": self.address})
        gateway.url = f"http://{gateway.address}"
        gateway.wait_ready()
        return gateway

    @contextmanager
    def transaction(self):
        """One of the store's own, for what no call can do, such as backdating a record."""
        from taskyard.task_store.db.database import Database  # slow to import, and seldom needed
        from taskyard.task_store.db.dialects import connect

        with closing(Database(connect(self.database_url))) as database, database.turn() as tx:
            yield tx

    def client(self, token, **options):
        return self._cleanup.enter_context(Client(self.address, token, **options))

    def create_token(self, workspace, kind):
        """The secret of a new token of a kind such as `member` or `runtime`."""
        request = token_pb2.CreateTokenRequest(token={"kind": f"TOKEN_KIND_{kind.upper()}"})
        with Client(self.address, self.operator_token, workspace=workspace) as operator:
            return operator.tokens.CreateToken(request).token.secret

    def workspace(self):
        """A new, empty workspace. It closes with the cluster at the latest."""
        name = f"workspace-{next(self._workspace_numbers)}"
        self.operator.workspaces.CreateWorkspace(
            workspace_pb2.CreateWorkspaceRequest(workspace={"name": name})
        )
        return self._cleanup.enter_context(Workspace(self, name))
