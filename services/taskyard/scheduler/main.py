"""Starts the scheduler, and keeps its two loops going through the store's outages."""

import contextlib
import resource
from collections.abc import Awaitable, Callable, Sequence

import grpc
import structlog
import tenacity

from taskyard.core.errors import TaskyardError, Unauthenticated
from taskyard.rpc.concurrency import background, first_to_end, together
from taskyard.rpc.methods import public_methods
from taskyard.rpc.service import Lifecycle, run_service
from taskyard.rpc.serving import Route, serving, traced
from taskyard.scheduler.batches import Batches
from taskyard.scheduler.clock import Clock
from taskyard.scheduler.exchange import Exchange
from taskyard.scheduler.relay import relay
from taskyard.scheduler.settings import SchedulerSettings
from taskyard.scheduler.store import Store

log = structlog.get_logger()


class Scheduler:
    """Runs the exchange and the clock, and is ready for as long as the store answers them."""

    def __init__(
        self, channel: "grpc.aio.Channel", settings: SchedulerSettings, lifecycle: Lifecycle
    ) -> None:
        self._lifecycle = lifecycle
        self._store = Store(channel, settings)
        self.exchange = Exchange(self._store, settings.timings(), lambda seconds: self._clock.due_in(seconds))
        self.batches = Batches(self._store)
        sweep_seconds = settings.sweep_interval.total_seconds()
        self._clock = Clock(self._store, self.exchange, settings.timings(), sweep_seconds)
        self._in_outage = False
        self._ever_answered = False

    async def run(self, address: str) -> None:
        """Run until cancelled. `address` is announced when the store first answers."""

        async def tick() -> None:
            await self._clock.tick_when_due()
            if self._in_outage or not self._ever_answered:
                await self._recovered(address)

        await together(_repeat(self.exchange.run, self._cannot_commit), _repeat(tick, self._cannot_commit))

    async def _recovered(self, address: str) -> None:
        self._in_outage = False
        await self._lifecycle.set_ready(not self._lifecycle.stopping.is_set())
        if self._ever_answered:
            log.info("the task-store answers again")
        else:
            self._ever_answered = True
            self._lifecycle.announce(f"listening on {address}")

    async def _cannot_commit(self, error: TaskyardError) -> None:
        if isinstance(error, Unauthenticated) and not self._ever_answered:
            raise error  # The service token is wrong, and waiting would not mend that.
        self._clock.note_outage()
        await self._lifecycle.set_ready(False)
        if not self._in_outage:
            self._in_outage = True
            log.warning("cannot use the task-store; trying again", cause=error.message)


async def _repeat(
    turn: Callable[[], Awaitable[None]], on_error: Callable[[TaskyardError], Awaitable[None]]
) -> None:
    """Call `turn` again and again, with a growing pause while it fails."""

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
    """Serve the public API until the process is told to stop."""
    async with settings.endpoint(settings.store).aio_channel(relaying=True) as channel:
        scheduler = Scheduler(channel, settings, lifecycle)
        routes = [
            Route(method, scheduler.exchange.attach)
            if method.name == "Attach"
            else traced(relay(method, channel, scheduler.batches))
            for method in public_methods()
        ]
        # The batches outlast the server, so that the calls that are under way at a stop get their answers.
        async with background(scheduler.batches.run()), serving(routes, settings, lifecycle) as address:
            await first_to_end(scheduler.run(address), lifecycle.stopping.wait())


def _allow_many_connections() -> None:
    """Each runtime takes a file descriptor, and the usual soft limit is 1,024."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):  # macOS states a hard limit that it does not grant.
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


def main(argv: Sequence[str]) -> int:
    """Run the scheduler with these arguments, and return its exit code."""
    _allow_many_connections()
    return run_service("scheduler", SchedulerSettings, serve, argv)
