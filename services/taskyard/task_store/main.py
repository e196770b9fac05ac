"""Starts the task-store."""

import asyncio
import sys
from collections.abc import Sequence

import structlog
from prometheus_client import REGISTRY
from sqlalchemy import exc

from taskyard.core.errors import Unavailable
from taskyard.rpc.concurrency import first_to_end
from taskyard.rpc.service import Lifecycle, run_service
from taskyard.rpc.serving import serving, traced
from taskyard.task_store.access.first_start import first_start
from taskyard.task_store.api.batches import Batches
from taskyard.task_store.api.internal import internal_routes
from taskyard.task_store.api.routes import public_routes
from taskyard.task_store.api.wiring import WIRING
from taskyard.task_store.db.database import Database
from taskyard.task_store.db.dialects import connect
from taskyard.task_store.db.duties import take_back
from taskyard.task_store.db.migrate import migrate
from taskyard.task_store.db.wiring import Wiring
from taskyard.task_store.queue.metrics import Gauges
from taskyard.task_store.settings import StoreSettings

log = structlog.get_logger()

_REDIAL_SECONDS = 0.5
# After each query, a quiet workspace's thread waits this long for a busy one's. Python's default is 5 ms.
_THREAD_SWITCH_SECONDS = 0.0005


def open_database(settings: StoreSettings, wiring: Wiring = WIRING) -> Database:
    """Connect to the database, and make it ready for this release."""
    database = Database(connect(settings.database_url, settings.direct_database_url), wiring)
    try:
        migrate(database.dialect)
        with database.turn() as tx:
            first_start(tx, settings)
            take_back(tx)
    except exc.DBAPIError as error:
        cause = str(error.orig).partition("\n")[0]
        raise Unavailable(f"Cannot open the database ({cause}); check TASKYARD_DATABASE_URL.") from error
    return database


async def _wait_for_database(settings: StoreSettings) -> None:
    dialect, logged = connect(settings.database_url, settings.direct_database_url), ""
    while cause := await asyncio.to_thread(dialect.why_not_up):
        if cause != logged:
            log.warning("not ready: waiting for the database", cause=cause)
            logged = cause
        await asyncio.sleep(_REDIAL_SECONDS)


async def serve(settings: StoreSettings, lifecycle: Lifecycle) -> None:
    """Wait for the database, and serve until told to stop."""
    sys.setswitchinterval(_THREAD_SWITCH_SECONDS)
    await first_to_end(_wait_for_database(settings), lifecycle.stopping.wait())
    if lifecycle.stopping.is_set():
        return
    database = await asyncio.to_thread(open_database, settings)
    REGISTRY.register(Gauges(database))
    routes = [traced(route) for route in public_routes(database, settings)]
    routes += internal_routes(database, settings, batches := Batches(routes))
    async with database.running(), serving(routes, settings, lifecycle) as address:
        await lifecycle.set_ready(True)
        lifecycle.announce(f"listening on {address}")
        await lifecycle.stopping.wait()
        await batches.close()


def main(argv: Sequence[str]) -> int:
    """Run the task-store with these arguments, and return its exit code."""
    return run_service("task-store", StoreSettings, serve, argv)
