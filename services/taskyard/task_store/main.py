"""Starts the task-store."""

import asyncio
from collections.abc import Sequence

from prometheus_client import REGISTRY
from sqlalchemy import exc

from taskyard.core.errors import Unavailable
from taskyard.rpc.service import Lifecycle, run_service
from taskyard.rpc.serving import serving
from taskyard.task_store.api.internal import internal_routes
from taskyard.task_store.api.routes import public_routes
from taskyard.task_store.db.database import Database
from taskyard.task_store.db.dialects import connect
from taskyard.task_store.db.migrate import migrate
from taskyard.task_store.metrics import Gauges
from taskyard.task_store.settings import StoreSettings
from taskyard.task_store.setup.first_start import first_start


def open_database(settings: StoreSettings) -> Database:
    database = Database(connect(settings.database_url))
    try:
        migrate(database.dialect)
        with database.transaction() as tx:
            first_start(tx, settings)
    except exc.DBAPIError as error:
        cause = str(error.orig).partition("\n")[0]
        raise Unavailable(f"Cannot open the database ({cause}); check TASKYARD_DATABASE_URL.") from error
    return database


async def serve(settings: StoreSettings, lifecycle: Lifecycle) -> None:
    database = await asyncio.to_thread(open_database, settings)
    REGISTRY.register(Gauges(database))
    routes = [*public_routes(database, settings), *internal_routes(database, settings)]
    async with database.running(), serving(routes, settings, lifecycle) as address:
        await lifecycle.set_ready(True)
        lifecycle.announce(f"listening on {address}")
        await lifecycle.stopping.wait()


def main(argv: Sequence[str]) -> int:
    return run_service("task-store", StoreSettings, serve, argv)
