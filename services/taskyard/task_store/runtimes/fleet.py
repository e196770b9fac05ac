"""A workspace's runtimes and their load. Dispatch and the reasons shown for waiting both come from here."""

import functools
from collections import Counter
from collections.abc import Iterable

from taskyard.core import issues, limits, placement, times
from taskyard.core import tasks as rules
from taskyard.core.placement import Home, Machine, Needs, Wait
from taskyard.internal.v1.records_pb2 import Claim
from taskyard.task_store.api import lookup
from taskyard.task_store.db.kinds import route, route_needs
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.runtimes import inputs
from taskyard.task_store.tasks import spending
from taskyard.v1 import task_pb2 as pb
from taskyard.v1.agent_pb2 import Agent


class Fleet:
    def __init__(self, tx: Tx, workspace_id: str) -> None:
        self._tx = tx
        self._workspace_id = workspace_id
        self._suitable: dict[str, list[Machine] | Wait] = {}
        claims = [claim for claim in tx.claims.all() if claim.workspace_id == workspace_id]
        self._busy_lanes = {claim.lane for claim in claims}
        self._agent_load = Counter(claim.agent for claim in claims)
        self._runtime_load = Counter(claim.runtime_id for claim in claims)

    @functools.cached_property
    def machines(self) -> list[Machine]:
        links = {link.id: link for link in self._tx.links.by(online_in=self._workspace_id)}
        return [
            Machine(
                runtime,
                link.capabilities,
                bool(link.exchange_id and link.reconciled),
                self._runtime_load[link.id],
            )
            for runtime in self._tx.runtimes.by(online_in=self._workspace_id)
            if (link := links[runtime.id])
        ]

    def agent(self, name: str) -> Agent:
        agent = lookup.by_name(self._tx.agents, self._workspace_id, name)
        assert agent, "deleting an agent cancels its tasks"
        return agent

    def take(self, claim: Claim, machine: Machine) -> None:
        self._busy_lanes.add(claim.lane)
        self._agent_load[claim.agent] += 1
        machine.used_slots += 1

    def for_route(self, key: str) -> list[Machine] | Wait:
        """The runtimes that suit the tasks of a route, or what holds them all."""
        _, name, hosts, files, is_new = route_needs(key)
        agent = self.agent(name)
        if self._tx.workspaces[self._workspace_id].paused:
            return Wait(pb.WAIT_REASON_PAUSED, "The workspace is paused.")
        if agent.paused:
            return Wait(pb.WAIT_REASON_PAUSED, f"The agent {agent.name} is paused.")
        if cap := spending.daily_cap(self._tx, agent, counting_tasks=is_new):
            return cap
        if key not in self._suitable:
            self._suitable[key] = placement.suitable(Needs(agent, hosts, files), self.machines)
        most = agent.max_concurrent or limits.DEFAULT_AGENT_CONCURRENCY
        if self._agent_load[agent.name] >= most:
            return Wait(
                pb.WAIT_REASON_AGENT_BUSY, f"The agent {agent.name} is at its limit of {most} at a time."
            )
        return self._suitable[key]

    def for_task(self, task: pb.Task) -> list[Machine] | Wait:
        """The runtimes that may take a queued task now, or why it waits."""
        if rules.lane(task) in self._busy_lanes:
            return Wait(pb.WAIT_REASON_LINE_BUSY, f"An earlier run of {task.agent} here has not ended yet.")
        agent = self.agent(task.agent)
        machines = spending.reached_cap(self._tx, task, agent) or self.for_route(route(task))
        if isinstance(machines, Wait):
            return machines
        if not task.repositories and inputs.need_files(self._tx, task):
            machines = placement.suitable(Needs(agent, (), files=True), machines)
        return machines if isinstance(machines, Wait) else placement.with_room(machines, self._home(task))

    def _home(self, task: pb.Task) -> Home | None:
        line = self._tx.lines.get(task.line_id)
        runtime = self._tx.runtimes.get(line.runtime_id) if line else None
        if line and runtime and line.unsaved_message:
            return Home(runtime.id, runtime.name, saved=False, tie=line.unsaved_message)
        for earlier in inputs.tasks_before(self._tx, task):
            stranded = issues.adds_to_base(earlier.work) and not earlier.work.checkpoint_id
            if stranded and (holder := self._tx.runtimes.get(earlier.work.runtime_id)):
                return Home(
                    holder.id, holder.name, saved=False, tie="The work that it builds on is only there."
                )
        return Home(runtime.id, runtime.name, line.saved, tie="") if line and runtime else None


def explain_waits(tx: Tx, workspace_id: str, tasks: Iterable[pb.Task]) -> None:
    """Fill in why each queued task waits. Reasons change without the task changing, so none is stored."""
    if not (queued := [task for task in tasks if task.status == rules.QUEUED]):
        return
    fleet = Fleet(tx, workspace_id)
    for task in queued:
        wait = fleet.for_task(task)
        if not isinstance(wait, Wait):
            wait = Wait(pb.WAIT_REASON_NEXT_IN_LINE, "A runtime is about to take it.")
        task.wait_reason, task.wait_message = wait.reason, wait.message
        if wait.until:
            task.wait_until_time.CopyFrom(times.timestamp(wait.until))
