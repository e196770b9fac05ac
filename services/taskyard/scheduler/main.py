"""Starts the scheduler, and keeps its two loops going through the store's outages."""

from collections.abc import Awaitable, Callable, Sequence

import grpc
import structlog
import tenacity

from taskyard.core.errors import TaskyardError, Unauthenticated
from taskyard.rpc.concurrency import first_to_end, together
from taskyard.rpc.methods import public_methods
from taskyard.rpc.service import Lifecycle, run_service
from taskyard.rpc.serving import Route, serving
from taskyard.scheduler.clock import Clock
from taskyard.scheduler.exchange import Exchange
from taskyard.scheduler.relay import relay
from taskyard.scheduler.settings import SchedulerSettings
from taskyard.scheduler.store import Store

log = structlog.get_logger()


class Scheduler:
    def __init__(
        self, channel: "grpc.aio.Channel", settings: SchedulerSettings, lifecycle: Lifecycle
    ) -> None:
        self._lifecycle = lifecycle
        self._store = Store(channel, settings)
        self.exchange = Exchange(self._store, settings.timings(), lambda seconds: self._clock.due_in(seconds))
        sweep_seconds = settings.sweep_interval.total_seconds()
        self._clock = Clock(self._store, self.exchange, settings.timings(), sweep_seconds)
        self._trouble: str | None = None  # empty while the store answers
        self._reached = False

    async def run(self, address: str) -> None:
        async def tick() -> None:
            await self._clock.tick_when_due()
            if self._trouble != "":
                await self._recovered(address)

        await together(_repeat(self.exchange.run, self._cannot_commit), _repeat(tick, self._cannot_commit))

    async def _recovered(self, address: str) -> None:
        self._trouble = ""
        await self._lifecycle.set_ready(not self._lifecycle.stopping.is_set())
        if self._reached:
            log.info("the task-store answers again")
        else:
            self._reached = True
            self._lifecycle.announce(f"listening on {address}")

    async def _cannot_commit(self, error: TaskyardError) -> None:
        if isinstance(error, Unauthenticated) and not self._reached:
            raise error
        self._clock.note_outage()
        await self._lifecycle.set_ready(False)
        if not self._trouble:
            self._trouble = error.reason
            log.warning("cannot use the task-store; trying again", cause=error.message)


async def _repeat(
    turn: Callable[[], Awaitable[None]], on_error: Callable[[TaskyardError], Awaitable[None]]
) -> None:
    @tenacity.retry(retry=tenacity.retry_if_not_result(bool), wait=tenacity.wait_exponential(0.02, max=0.25))
    async def succeeds() -> bool:
        try:
            await turn()
        except TaskyardError as error:
            await on_error(error)
            return False
        return True

    while True:
        await succeeds()


async def serve(settings: SchedulerSettings, lifecycle: Lifecycle) -> None:
    async with settings.endpoint(settings.store).aio_channel(relaying=True) as channel:
        scheduler = Scheduler(channel, settings, lifecycle)
        routes = [
            Route(method, scheduler.exchange.attach) if method.name == "Attach" else relay(method, channel)
            for method in public_methods()
        ]
        async with serving(routes, settings, lifecycle) as address:
            await first_to_end(scheduler.run(address), lifecycle.stopping.wait())


def main(argv: Sequence[str]) -> int:
    return run_service("scheduler", SchedulerSettings, serve, argv)
