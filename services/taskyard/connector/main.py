"""The connector's process: which kinds of record it serves, and in which workspaces."""

import asyncio
import time
from collections.abc import Sequence
from typing import Any

import structlog

from taskyard.client import Client, paged
from taskyard.connector.forges.lending import LENDERS
from taskyard.connector.forges.serving import FORGES
from taskyard.connector.notifiers.delivery import NOTIFIERS
from taskyard.connector.roster import Roster
from taskyard.connector.settings import ConnectorSettings
from taskyard.connector.workers import WorkerKind
from taskyard.core.errors import DeadlineExceeded, InvalidArgument, ResourceExhausted, Unavailable
from taskyard.rpc.concurrency import first_to_end
from taskyard.rpc.service import Lifecycle, run_service
from taskyard.v1.workspace_pb2 import ListWorkspacesRequest

log = structlog.get_logger()

# Each record of these kinds gets a worker. `cli/connector.py` has the same list, for `taskyard up`.
KINDS: tuple[WorkerKind[Any], ...] = (NOTIFIERS, FORGES, LENDERS)

_LOOK_SECONDS = 3  # No watch spans workspaces, so new ones are found by asking.
_STOP_GRACE_SECONDS = 10


def _workspaces(client: Client, only: str) -> dict[str, str]:
    """The names of the workspaces to serve, by ID."""
    found = paged(client.workspaces.ListWorkspaces, ListWorkspacesRequest(page_size=1000))
    return {each.id: each.name for each in found if only.lower() in ("", each.id, each.name.lower())}


async def _follow_workspaces(
    settings: ConnectorSettings, lifecycle: Lifecycle, rosters: dict[str, Roster]
) -> None:
    has_started = False
    with settings.client() as client:
        while True:
            try:
                wanted = await asyncio.to_thread(_workspaces, client, settings.workspace)
            except (Unavailable, DeadlineExceeded, ResourceExhausted) as error:
                log.warning(f"not ready: {error.message}")
                await lifecycle.set_ready(False)
            else:
                for key in rosters.keys() - wanted.keys():
                    rosters.pop(key).stop()
                for key in wanted.keys() - rosters.keys():
                    rosters[key] = Roster(KINDS, settings, wanted[key])
                    rosters[key].start()
                await lifecycle.set_ready(True)
                if not has_started:
                    lifecycle.announce(f"connected to {settings.server}")
                has_started = True
            await asyncio.sleep(_LOOK_SECONDS)


async def serve(settings: ConnectorSettings, lifecycle: Lifecycle) -> None:
    """Keep a roster for each workspace until the process is told to stop, or its token is refused."""
    if not settings.token:
        raise InvalidArgument("TASKYARD_TOKEN: the connector needs an integration's token.")
    rosters: dict[str, Roster] = {}
    try:
        await first_to_end(_follow_workspaces(settings, lifecycle, rosters), lifecycle.stopping.wait())
    finally:
        await lifecycle.set_ready(False)
        for roster in rosters.values():
            roster.stop()
        # A delivery that is under way may finish and be acknowledged, so that it is not repeated.
        until = time.monotonic() + _STOP_GRACE_SECONDS
        for roster in rosters.values():
            await asyncio.to_thread(roster.join, until)


def main(argv: Sequence[str]) -> int:
    """Run the connector with these arguments, and return its exit code."""
    return run_service("connector", ConnectorSettings, serve, argv)
