"""A workspace's runtimes and their load. Dispatch and the reasons shown for waiting both come from here."""

import functools
from collections import Counter
from collections.abc import Iterable

from taskyard.core import capabilities, issues, limits, placement, times
from taskyard.core import tasks as rules
from taskyard.core.errors import DataLoss
from taskyard.core.placement import Home, Machine, Needs, Route, Wait
from taskyard.internal.v1.records_pb2 import Claim
from taskyard.task_store.access import agents, repositories
from taskyard.task_store.access.tables import WORKSPACES
from taskyard.task_store.db.tables import SET_ASIDE
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue.dispatch import inputs, parking
from taskyard.task_store.queue.tables import CLAIMS, LINES, PRESENCES, RUNTIMES, TASKS
from taskyard.task_store.queue.tasks import spending
from taskyard.v1 import task_pb2 as pb
from taskyard.v1.agent_pb2 import Agent


class Fleet:
    """Answers where a workspace's queued tasks could run, as of one transaction."""

    def __init__(self, tx: Tx, workspace_id: str) -> None:
        self._tx = tx
        self._workspace_id = workspace_id
        self._suitable: dict[Route, list[Machine] | Wait] = {}
        held = tx[CLAIMS].of_workspace(workspace_id)
        self._busy_lanes = {claim.lane for claim in held}
        self._agent_load = Counter(claim.agent for claim in held)
        self._runtime_load = Counter(claim.runtime_id for claim in held)

    @functools.cached_property
    def machines(self) -> list[Machine]:
        """The online runtimes."""
        presences = {each.id: each for each in self._tx[PRESENCES].by(online_in=self._workspace_id)}
        return [
            Machine(
                runtime,
                presence.capabilities,
                bool(presence.exchange_id and presence.reconciled),
                self._runtime_load[runtime.id],
            )
            for runtime in self._tx[RUNTIMES].by(online_in=self._workspace_id)
            if (presence := presences.get(runtime.id))
        ]

    def agent(self, name: str) -> Agent | None:
        """The agent of a queued task. Deleting one cancels its tasks, so only a damaged one is missing."""
        return agents.CATALOG.named(self._tx, self._workspace_id, name)

    def take(self, claim: Claim, machine: Machine) -> None:
        """Count an attempt that has just been dispatched."""
        self._busy_lanes.add(claim.lane)
        self._agent_load[claim.agent] += 1
        machine.used_slots += 1

    def for_route(self, route: Route) -> list[Machine] | Wait:
        """The runtimes that suit the tasks of a route, or what holds them all."""
        if not (agent := self.agent(route.agent)):
            return Wait(pb.WAIT_REASON_SET_ASIDE, f"The agent {route.agent} cannot be read; create it again.")
        if self._tx[WORKSPACES][self._workspace_id].paused:
            return Wait(pb.WAIT_REASON_PAUSED, "The workspace is paused.")
        if agent.paused:
            return Wait(pb.WAIT_REASON_PAUSED, f"The agent {agent.name} is paused.")
        if cap := spending.daily_cap(self._tx, agent, counting_tasks=route.is_new):
            return cap
        most = agent.max_concurrent or limits.DEFAULT_AGENT_CONCURRENCY
        if self._agent_load[agent.name] >= most:
            return Wait(
                pb.WAIT_REASON_AGENT_BUSY, f"The agent {agent.name} is at its limit of {most} at a time."
            )
        if route not in self._suitable:
            needs = Needs(agent, route.places, route.has_repositories)
            self._suitable[route] = placement.suitable(needs, self.machines)
        return self._suitable[route]

    def own_cap(self, task: pb.Task) -> Wait | None:
        """The cap of a queued task or of its source, if one has been reached."""
        agent = self.agent(task.agent)
        return spending.own_cap(self._tx, task, agent) if agent else None

    def for_task(self, task: pb.Task) -> list[Machine] | Wait:
        """The runtimes that may take a queued task now, or why it waits."""
        if rules.lane(task) in self._busy_lanes:
            return Wait(pb.WAIT_REASON_LINE_BUSY, f"An earlier run of {task.agent} here has not ended yet.")
        machines = self.own_cap(task) or self.for_route(Route.of(task))
        if isinstance(machines, Wait):
            return machines
        if (needed := self._capabilities(task)) and (agent := self.agent(task.agent)):
            # Every runtime is judged again, so that the reason names a capable one that is only paused.
            route = Route.of(task)
            machines = placement.suitable(
                Needs(agent, route.places, route.has_repositories, needed), self.machines
            )
        return machines if isinstance(machines, Wait) else placement.choose(task, machines, self._home(task))

    def _capabilities(self, task: pb.Task) -> set[str]:
        """What this task needs of a runtime beyond what its route does."""
        if task.repositories:
            needed = repositories.needed_capabilities(self._tx, self._workspace_id, task.repositories)
            return needed | capabilities.for_work(inputs.stored_work(self._tx, task))
        return {capabilities.FILES} if inputs.need_files(self._tx, task) else set()

    def _home(self, task: pb.Task) -> Home | None:
        line = self._tx[LINES].get(task.line_id)
        runtime = self._tx[RUNTIMES].get(line.runtime_id) if line else None
        if line and runtime and line.unsaved_message:
            return Home(runtime.id, runtime.name, saved=False, tie=line.unsaved_message)
        for earlier in inputs.tasks_before(self._tx, task):
            stranded = issues.adds_to_base(earlier.work) and not earlier.work.checkpoint_id
            if stranded and (holder := self._tx[RUNTIMES].get(earlier.work.runtime_id)):
                return Home(
                    holder.id, holder.name, saved=False, tie="The work that it builds on is only there."
                )
        return Home(runtime.id, runtime.name, line.saved, tie="") if line and runtime else None


def explain_waits(tx: Tx, workspace_id: str, tasks: Iterable[pb.Task]) -> None:
    """Fill in why each queued task waits. Reasons change without the task changing, so none is stored."""
    if not (queued := [task for task in tasks if task.status == rules.QUEUED]):
        return
    fleet = Fleet(tx, workspace_id)
    tx[SET_ASIDE].load(f"{TASKS.table.name}/{task.id}" for task in queued)
    for task in queued:
        wait = _wait_of(tx, fleet, task)
        task.wait_reason, task.wait_message = wait.reason, wait.message
        if wait.until:
            task.wait_until_time.CopyFrom(times.timestamp(wait.until))


def _wait_of(tx: Tx, fleet: Fleet, task: pb.Task) -> Wait:
    if cause := parking.set_aside_cause(tx, task):
        return Wait(pb.WAIT_REASON_SET_ASIDE, f"It was set aside. {cause}")
    try:
        wait = fleet.for_task(task)
    except DataLoss as error:
        return Wait(pb.WAIT_REASON_SET_ASIDE, error.message)
    if isinstance(wait, Wait):
        return wait
    return Wait(pb.WAIT_REASON_NEXT_IN_LINE, "A runtime is about to take it.")
