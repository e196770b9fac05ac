"""A workspace's runtimes and their load. Dispatch and the reasons shown for waiting both come from here."""

import functools
from collections import Counter, defaultdict
from dataclasses import replace

from taskyard.core import capabilities, holds, issues, limits, placement, times
from taskyard.core import tasks as rules
from taskyard.core.placement import Home, Machine, Needs, Route, Wait
from taskyard.core.remedies import Remedy
from taskyard.internal.v1.records_pb2 import Claim
from taskyard.task_store.access import agents, fallbacks, repositories
from taskyard.task_store.access.tables import WORKSPACES
from taskyard.task_store.db.kinds import folded
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue.dispatch import inputs
from taskyard.task_store.queue.sources import Admission, source_of
from taskyard.task_store.queue.tables import CLAIMS, LINES, PRESENCES, RUNTIMES, TASKS
from taskyard.task_store.queue.tasks import spending
from taskyard.v1 import task_pb2 as pb
from taskyard.v1.agent_pb2 import Agent
from taskyard.v1.runtime_pb2 import RUNTIME_STATUS_ONLINE, Runtime


def _unreadable(agent: str) -> Wait:
    message = f"The agent {agent} cannot be read; create it again."
    return Wait(pb.WAIT_REASON_SET_ASIDE, message, needs_person=True, told=True)


def _needs(agent: Agent, route: Route) -> Needs:
    is_fallback = folded(agent.name) != folded(route.agent)
    return Needs(agent, route.places, route.has_repositories, person=route.person, is_fallback=is_fallback)


def _tied_to(runtime: Runtime, why: str) -> Home:
    is_offline = runtime.status != RUNTIME_STATUS_ONLINE
    return Home(runtime.id, runtime.name, saved=False, tie=why, is_offline=is_offline)


class Fleet:
    """Answers where a workspace's queued tasks could run, as of one transaction."""

    def __init__(self, tx: Tx, workspace_id: str) -> None:
        self._tx = tx
        self._workspace_id = workspace_id
        self._suitable: dict[tuple[Route, str], list[Machine] | Wait] = {}
        held = tx[CLAIMS].of_workspace(workspace_id)
        self._busy_lanes = {claim.lane for claim in held}
        self._agent_load = Counter(claim.agent for claim in held)
        self._chat_load = Counter(claim.agent for claim in held if claim.for_chat)
        self._on_runtime: dict[str, list[str]] = defaultdict(list)
        for claim in held:
            self._on_runtime[claim.runtime_id].append(claim.agent)

    @functools.cached_property
    def machines(self) -> list[Machine]:
        """The online runtimes."""
        presences = {each.id: each for each in self._tx[PRESENCES].by(online_in=self._workspace_id)}
        return [
            Machine(
                runtime,
                presence.capabilities,
                bool(presence.exchange_id and presence.reconciled),
                len(self._on_runtime[runtime.id]),
                set(self._on_runtime[runtime.id]),
            )
            for runtime in self._tx[RUNTIMES].by(online_in=self._workspace_id)
            if (presence := presences.get(runtime.id))
        ]

    def agent(self, name: str) -> Agent | None:
        """The agent of a queued task. Deleting one cancels its tasks, so only a damaged one is missing."""
        return agents.CATALOG.named(self._tx, self._workspace_id, name)

    def load_of(self, agent: str) -> int:
        """How many slots an agent's attempts hold."""
        return self._agent_load[agent]

    def take(self, claim: Claim, machine: Machine) -> None:
        """Count an attempt that has just been dispatched."""
        self._busy_lanes.add(claim.lane)
        self._agent_load[claim.agent] += 1
        self._chat_load[claim.agent] += claim.for_chat
        machine.used_slots += 1
        machine.agents_at_work.add(claim.agent)
        if machine.runtime.holds:  # This may be the one try that a hold allows.
            self._suitable.clear()

    def workspace_paused(self) -> Wait:
        """The wait of every task in a paused workspace."""
        name = self._tx[WORKSPACES][self._workspace_id].name
        return placement.paused("The workspace", Remedy.RESUME_WORKSPACE.action(workspace=name))

    def for_route(self, route: Route) -> list[Machine] | Wait:
        """The runtimes that suit the tasks of a route, or what holds them all."""
        if isinstance(agent := self.runner(route), Wait):
            return agent
        return self._stopped(agent, route) or self._busy(agent, route) or self._for_needs(agent, route)

    def runner(self, route: Route) -> Agent | Wait:
        """Who would run a route's tasks: their own agent or, while that is out of quota, a fallback."""
        if not (agent := self.agent(route.agent)):
            return _unreadable(route.agent)
        spent = self._obstacle(agent, route) if agent.fallback else None
        if not (spent and spent.reason == pb.WAIT_REASON_QUOTA):
            return agent
        sentences, before = [spent.message], agent
        for fallback in fallbacks.chain(self._tx, agent):
            refusal = f"The fallback {fallback.name} cannot step in."
            if before.sandbox.enabled and not fallback.sandbox.enabled:  # An agent can feign a spent quota.
                sentences += [refusal, f"It has no sandbox, as {before.name} has."]
                break
            if not (wait := self._obstacle(fallback, route)):
                return fallback
            sentences, before = [*sentences, refusal, wait.message], fallback
        return replace(spent, message=" ".join(sentences))

    def obstacle(self, route: Route) -> Wait | None:
        """What would hold the tasks of a route even if nothing else were running."""
        agent = self.runner(route)
        return agent if isinstance(agent, Wait) else self._obstacle(agent, route)

    def _obstacle(self, agent: Agent, route: Route) -> Wait | None:
        found = self._stopped(agent, route) or self._for_needs(agent, route)
        return found if isinstance(found, Wait) else None

    def _stopped(self, agent: Agent, route: Route) -> Wait | None:
        if self._tx[WORKSPACES][self._workspace_id].paused:
            return self.workspace_paused()
        if agent.paused:
            return placement.paused(f"The agent {agent.name}", Remedy.RESUME_AGENT.action(agent=agent.name))
        cap = spending.daily_cap(self._tx, agent, counting_tasks=route.is_new)
        return cap or (self._wait_of_new_issues if route.begins_issue else None)

    @functools.cached_property
    def _wait_of_new_issues(self) -> Wait | None:
        tx, workspace = self._tx, self._tx[WORKSPACES][self._workspace_id]
        return next(
            filter(None, (each.wait_of_new_issues(tx, workspace) for each in tx.extensions(Admission))), None
        )

    def _busy(self, agent: Agent, route: Route) -> Wait | None:
        """One chat runs beside the agent's limit, so that a person never waits for a whole batch."""
        most = agent.max_concurrent or limits.DEFAULT_AGENT_CONCURRENCY
        has_chat = self._chat_load[agent.name] > 0
        if (route.is_chat and not has_chat) or self._agent_load[agent.name] - has_chat < most:
            return None
        return Wait(pb.WAIT_REASON_AGENT_BUSY, f"The agent {agent.name} is at its limit of {most} at a time.")

    def _for_needs(self, agent: Agent, route: Route) -> list[Machine] | Wait:
        if (key := (route, agent.id)) not in self._suitable:
            self._suitable[key] = placement.suitable(_needs(agent, route), self.machines)
        return self._suitable[key]

    def suitable(self, task: pb.Task, among: list[Machine] | None = None) -> list[Machine] | Wait:
        """The runtimes that suit a task, whatever their load, and whatever holds its agent or workspace."""
        if isinstance(agent := self.runner(route := Route.of(task)), Wait):
            return agent
        needs = replace(_needs(agent, route), capabilities=self._capabilities(task))
        return placement.suitable(needs, self.machines if among is None else among)

    def has_unheld_runtime(self, task: pb.Task) -> bool:
        """Whether a runtime with no hold on the task's agent could take it, now or after a pause."""
        found = self.suitable(task, [m for m in self.machines if not holds.hold_on(m.runtime, task.agent)])
        return not isinstance(found, Wait) or found.reason in (pb.WAIT_REASON_PAUSED, pb.WAIT_REASON_QUOTA)

    def own_wait(self, task: pb.Task) -> Wait | None:
        """What holds back just this queued task: its source, or a cap of its own or of its source."""
        if wait := source_of(self._tx, task).held_back(self._tx, task):
            return wait
        agent = self.agent(task.agent)
        return spending.own_cap(self._tx, task, agent) if agent else None

    def for_task(self, task: pb.Task) -> list[Machine] | Wait:
        """The runtimes that may take a queued task now, or why it waits."""
        if paused := self._paused(task):
            return paused
        if rules.lane(task) in self._busy_lanes:
            return Wait(pb.WAIT_REASON_LINE_BUSY, f"An earlier run of {task.agent} here has not ended yet.")
        machines = self.own_wait(task) or self.for_route(Route.of(task))
        if isinstance(machines, Wait):
            return machines
        if self._capabilities(task):
            # Every runtime is judged again, so that the reason names a capable one that is only paused.
            machines = self.suitable(task)
        return machines if isinstance(machines, Wait) else placement.choose(task, machines, self._home(task))

    def _paused(self, task: pb.Task) -> Wait | None:
        """A paused task holds back the later ones on its line, which would start from half-done work."""
        line = self._tx[LINES].get(task.line_id)
        for paused in self._tx[TASKS].load(line.paused_task_ids) if line and line.paused_task_ids else ():
            if paused.HasField("pause") and times.micros(paused.create_time) <= times.micros(
                task.create_time
            ):
                is_stopping = rules.lane(task) in self._busy_lanes and rules.is_being_stored(paused)
                return placement.task_paused(
                    paused, holds_another=paused.id != task.id, is_stopping=is_stopping
                )
        return None

    def _capabilities(self, task: pb.Task) -> set[str]:
        """What this task needs of a runtime beyond what its route does."""
        needed = {capabilities.EARLIER_WORK} if inputs.have_expired(self._tx, task) else set()
        if source_of(self._tx, task).attachments(self._tx, task):
            needed.add(capabilities.ATTACHMENTS)
        if inputs.foundations(self._tx, task):
            needed.add(capabilities.FOUNDATIONS)
        if task.repositories:
            needed |= repositories.needed_capabilities(self._tx, self._workspace_id, task.repositories)
            return needed | capabilities.for_work(inputs.stored_work(self._tx, task))
        return needed | {capabilities.FILES} if inputs.need_files(self._tx, task) else needed

    def _home(self, task: pb.Task) -> Home | None:
        line = self._tx[LINES].get(task.line_id)
        runtime = self._tx[RUNTIMES].get(line.runtime_id) if line else None
        if line and runtime and line.unsaved_message:
            return _tied_to(runtime, line.unsaved_message)
        for earlier in inputs.tasks_before(self._tx, task):
            stranded = issues.adds_to_base(earlier.work) and not earlier.work.checkpoint_id
            if stranded and (holder := self._tx[RUNTIMES].get(earlier.work.runtime_id)):
                return _tied_to(holder, "The work that it builds on is only there.")
        return Home(runtime.id, runtime.name, line.saved, tie="") if line and runtime else None
