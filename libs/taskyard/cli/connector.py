"""What `taskyard up` knows of the connector: when it is needed, and which variables are for it alone."""

import os
import threading
from contextlib import suppress

from taskyard.client import Client, paged
from taskyard.core.connector_secrets import is_meant_for_connector
from taskyard.core.errors import TaskyardError
from taskyard.rpc.home import Profile
from taskyard.v1.forge_pb2 import ListForgesRequest
from taskyard.v1.notifier_pb2 import ListNotifiersRequest
from taskyard.v1.workspace_pb2 import ListWorkspacesRequest

_LOOK_SECONDS = 1.5


def _has_work(client: Client) -> bool:
    """Whether the client's workspace has a record of a kind that the connector serves."""
    notifiers = client.notifiers.ListNotifiers(ListNotifiersRequest(page_size=1)).notifiers
    return bool(notifiers or client.forges.ListForges(ListForgesRequest(page_size=1)).forges)


def wait_until_needed(profile: Profile, stopping: threading.Event) -> None:
    """Return once any workspace has something for the connector to do, or `stopping` is set."""
    with Client(profile.server, profile.connector_token) as everywhere:
        while not stopping.is_set():
            with suppress(TaskyardError):  # The other services may be starting, and report their own faults.
                for workspace in paged(everywhere.workspaces.ListWorkspaces, ListWorkspacesRequest()):
                    with Client(profile.server, profile.connector_token, workspace=workspace.name) as client:
                        if _has_work(client):
                            return
            stopping.wait(_LOOK_SECONDS)


def is_for_connector_alone(variable: str) -> bool:
    """Whether a variable of this shell is the connector's secret, and was not also allowed to agents."""
    for_agents = {entry.partition("@")[0] for entry in _values("ALLOW_SECRET")}
    return is_meant_for_connector(variable, _values("CONNECTOR_SECRET")) and variable not in for_agents


def _values(setting: str) -> list[str]:
    return os.environ.get(f"TASKYARD_{setting}", "").replace(",", " ").split()
