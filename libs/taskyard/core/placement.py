"""Which runtimes may take a task and, if none may, why it waits."""

import functools
import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from taskyard.core import capabilities, holds, standings, tasks, times
from taskyard.core.remedies import Remedy
from taskyard.v1 import runtime_pb2
from taskyard.v1 import task_pb2 as pb
from taskyard.v1.agent_pb2 import Agent
from taskyard.v1.common_pb2 import Action, Standing

FILES = capabilities.FILES


class Place(NamedTuple):
    """The machine that a repository's path is on. Records from before machines had IDs have only the name."""

    host: str
    machine_id: str = ""

    def is_on(self, host: str, machine_id: str) -> bool:
        """Whether this is the machine with that name and ID. Either is enough, since names change."""
        return self.host == host or (bool(machine_id) and self.machine_id == machine_id)


class Route(NamedTuple):
    """What the queued tasks of one group all ask of a runtime. Dispatch skips a blocked route unread."""

    workspace_id: str
    agent: str
    places: tuple[Place, ...]
    has_repositories: bool
    is_new: bool  # Caps on the number of tasks hold back only those that have had no attempt.
    is_chat: bool = False
    person: str = ""  # Whose work they are, which matters to a runtime that has an owner.
    begins_issue: bool = False  # Too many open reviews hold back only those that would begin an issue.

    @classmethod
    def of(cls, task: pb.Task) -> "Route":
        """The route of a task."""
        places = tuple(sorted({Place(each.host, each.machine_id) for each in task.repositories if each.host}))
        return cls(
            task.workspace_id,
            task.agent,
            places,
            bool(task.repositories),
            not task.attempts,
            bool(task.chat_id),
            task.person,
            task.begins_issue and not task.attempts,
        )

    def encode(self) -> str:
        """Write the route as a database column holds it."""
        return json.dumps(self)

    @staticmethod
    @functools.lru_cache(1024)
    def decode(text: str) -> "Route | None":
        """Read what `encode` wrote. Any other text gives None."""
        try:
            match json.loads(text):
                case [
                    str(workspace_id),
                    str(agent),
                    list(stored),
                    bool(has_repositories),
                    bool(is_new),
                    *rest,
                ]:
                    places = (
                        Place(each) if isinstance(each, str) else Place(*map(str, each)) for each in stored
                    )
                    # Routes that release 0.1.0 stored end before these.
                    is_chat, person = rest[:1] == [True], str(rest[1]) if rest[1:] else ""
                    return Route(
                        workspace_id,
                        agent,
                        tuple(places),
                        has_repositories,
                        is_new,
                        is_chat,
                        person,
                        rest[2:3] == [True],
                    )
        except (ValueError, TypeError):
            pass
        return None


@dataclass(frozen=True)
class Wait:
    """Why a task waits and, if that is known, until when."""

    reason: pb.WaitReason.ValueType
    message: str
    until: int = 0
    since: int = 0  # Set if the wait did not begin when the task entered the queue.
    needs_person: bool = False  # Whether it lasts until somebody does something.
    action: Action | None = None
    told: bool = False  # Whether its cause has an inbox item of its own.

    def standing(self, queued_at: int) -> Standing:
        """The wait as every view shows it."""
        next_actor = standings.PERSON if self.needs_person else standings.TASKYARD
        return standings.of(next_actor, self.message, times.timestamp(self.since or queued_at), self.action)


def paused(what: str, action: Action) -> Wait:
    """The wait for something that a person has paused."""
    return Wait(pb.WAIT_REASON_PAUSED, f"{what} is paused.", needs_person=True, action=action)


def task_paused(task: pb.Task, *, holds_another: bool, is_stopping: bool) -> Wait:
    """The wait of a paused task, or of a later one on its line of work."""
    message = f"Task {task.id[:8]} was paused by {task.pause.author.name}."
    if holds_another:
        message = f"It comes after task {task.id[:8]}, which is paused."
    elif is_stopping:
        message += f" Runtime {task.attempts[-1].runtime_name} is still storing its files."
    elif task.attempts and task.unsaved_message:
        message += f" Its files are only on runtime {task.attempts[-1].runtime_name}."
    return Wait(
        pb.WAIT_REASON_PAUSED,
        message,
        since=times.micros(task.pause.create_time),
        needs_person=True,
        action=Remedy.RESUME_TASK.action(task=task.id[:8]),
    )


def _unsuited(message: str, action: Action | None = None) -> Wait:
    return Wait(pb.WAIT_REASON_NO_RUNTIME, message, needs_person=True, action=action)


NO_RUNTIME = _unsuited(
    f"No runtime is online; start one with `{Remedy.START_RUNTIME.command()}`.", Remedy.START_RUNTIME.action()
)


@dataclass
class Machine:
    """An online runtime, as dispatch sees it."""

    runtime: runtime_pb2.Runtime
    capabilities: Sequence[str]
    connected: bool
    used_slots: int
    agents_at_work: set[str] = field(default_factory=set)

    @property
    def free_slots(self) -> int:
        """How many more attempts it can take now."""
        return self.runtime.slots - self.used_slots if self.connected else 0

    def is_held(self, agent: str) -> bool:
        """Whether a hold keeps the agent off it. Once the pause is over, one task at a time may try."""
        hold = holds.hold_on(self.runtime, agent)
        return hold is not None and (hold.HasField("until_time") or agent in self.agents_at_work)


@dataclass(frozen=True)
class Needs:
    """What a task asks of the runtime that takes it."""

    agent: Agent
    places: Sequence[Place]
    files: bool
    capabilities: Collection[str] = ()  # Those that follow from `agent` and `files` need not be listed.
    person: str = ""
    is_fallback: bool = False


@dataclass(frozen=True)
class Home:
    """The runtime that has a task's newest files."""

    runtime_id: str
    runtime_name: str
    saved: bool  # Whether the store has those files too.
    tie: str  # Why the files cannot leave that runtime; empty if they can.
    is_offline: bool = False


def quota_until(runtime: runtime_pb2.Runtime, provider: str) -> int:
    """The moment until which a provider is out of quota on a runtime; zero if it is not."""
    return next(
        (times.micros(hold.until_time) for hold in runtime.quota_holds if hold.provider == provider), 0
    )


def _has_quota(runtime: runtime_pb2.Runtime, needs: Needs) -> bool:
    """A fallback of the same provider may have another login or model, so only its own failure holds it."""
    agent = needs.agent
    has_met_it = any(agent.name in hold.agents for hold in runtime.quota_holds)
    return not quota_until(runtime, agent.provider) or (needs.is_fallback and not has_met_it)


def _has_tool(runtime: runtime_pb2.Runtime, agent: Agent) -> bool:
    state = next((info.state for info in runtime.providers if info.name == agent.provider), None)
    own_program = state == runtime_pb2.PROVIDER_STATE_MISSING and bool(agent.command)
    return state == runtime_pb2.PROVIDER_STATE_READY or own_program


def _no_tool(machines: Sequence[Machine], provider: str) -> str:
    for machine in machines:
        for info in machine.runtime.providers:
            if info.name == provider and info.remedy:
                return f"No online runtime can run {provider}. On {machine.runtime.name}: {info.remedy}"
    return f"No online runtime has {provider}; install it on one."


def _lacking(wanted: Collection[str], machines: Sequence[Machine]) -> str:
    """Say what the runtime that comes closest lacks, and what to do about it."""
    closest = min(machines, key=lambda machine: len(set(wanted) - set(machine.capabilities)))
    name = min(set(wanted) - set(closest.capabilities))
    remedy = closest.runtime.capability_remedies.get(name, "Upgrade Taskyard.")
    return f"No suitable runtime can {capabilities.DESCRIPTIONS[name]}. On {closest.runtime.name}: {remedy}"


def _not_working(runtime: runtime_pb2.Runtime) -> Wait:
    if not runtime.fault:
        return Wait(pb.WAIT_REASON_NO_RUNTIME, f"Runtime {runtime.name} is shutting down.")
    message = f"Runtime {runtime.name} cannot work: {runtime.fault}"
    return Wait(pb.WAIT_REASON_NO_RUNTIME, message, needs_person=True, told=True)


def _held(runtime: runtime_pb2.Runtime, agent: str) -> Wait:
    hold = next(hold for hold in runtime.holds if hold.agent == agent)
    if not hold.HasField("until_time"):
        message = (
            f"Another task is finding out whether {hold.provider} works again on runtime {runtime.name}."
        )
        return Wait(pb.WAIT_REASON_HELD, message)
    return Wait(
        pb.WAIT_REASON_HELD,
        holds.sentence(runtime, hold),
        times.micros(hold.until_time),
        needs_person=True,
        action=Remedy.LIFT_HOLDS.action(runtime=runtime.id),
        told=True,
    )


def suitable(needs: Needs, machines: Sequence[Machine]) -> list[Machine] | Wait:
    """The runtimes that would take such a task if they had a free slot."""
    agent = needs.agent
    if not machines:
        return NO_RUNTIME
    labels = sorted(agent.labels.items())
    wanted = {*needs.capabilities, *capabilities.for_agent(agent), *([FILES] if needs.files else [])}
    sieves: list[tuple[Callable[[Machine], bool], Callable[[Sequence[Machine]], Wait]]] = [
        (
            lambda m: m.runtime.owner in ("", needs.person),
            lambda _: _unsuited(
                f"Each online runtime takes only its owner's work, and this is {needs.person or 'nobody'}'s.",
                Remedy.START_RUNTIME.action(),
            ),
        ),
        (
            lambda m: _has_tool(m.runtime, agent),
            lambda left: _unsuited(_no_tool(left, agent.provider)),
        ),
        (
            lambda m: all(m.runtime.labels.get(key) == value for key, value in labels),
            lambda _: _unsuited(
                f"No online runtime with {agent.provider} has the labels {', '.join(map('='.join, labels))}.",
            ),
        ),
        (
            lambda m: all(place.is_on(m.runtime.host, m.runtime.machine_id) for place in needs.places),
            lambda _: _unsuited(
                f"No suitable runtime is on {needs.places[0].host}, which has the repository."
            ),
        ),
        (
            lambda m: wanted.issubset(m.capabilities),
            lambda left: _unsuited(_lacking(wanted, left)),
        ),
        (
            lambda m: not (m.runtime.draining or m.runtime.fault),
            lambda left: _not_working(left[0].runtime),
        ),
        (
            lambda m: not m.is_held(agent.name),
            lambda left: _held(left[0].runtime, agent.name),
        ),
        (
            lambda m: not m.runtime.paused,
            lambda left: paused(
                f"Runtime {left[0].runtime.name}", Remedy.RESUME_RUNTIME.action(runtime=left[0].runtime.id)
            ),
        ),
        (
            lambda m: _has_quota(m.runtime, needs),
            lambda left: _quota_wait(left, agent.provider),
        ),
    ]
    for passes, explain in sieves:
        if not (passed := [machine for machine in machines if passes(machine)]):
            return explain(machines)
        machines = passed
    return list(machines)


def _quota_wait(machines: Sequence[Machine], provider: str) -> Wait:
    until = min(quota_until(machine.runtime, provider) for machine in machines)
    return Wait(
        pb.WAIT_REASON_QUOTA, f"The quota of {provider} is used up until {times.spoken_moment(until)}.", until
    )


def choose(task: pb.Task, machines: Sequence[Machine], home: Home | None) -> list[Machine] | Wait:
    """Of suitable runtimes, those that may take the task now. One that has declined it comes last."""
    declined = tasks.declined_in_a_row(task)
    if not declined:
        return _with_room(machines, home)
    decliners = {attempt.runtime_id for attempt in declined}
    others = [machine for machine in machines if machine.runtime.id not in decliners]
    must_return = home and not home.saved and home.runtime_id in decliners
    if others and not must_return and not isinstance(free := _with_room(others, home), Wait):
        return free
    if until := times.micros(task.retry_time):
        last = declined[-1]
        message = (
            f"Runtime {last.runtime_name} handed it back, and tries again at {times.spoken_moment(until)}."
        )
        return Wait(pb.WAIT_REASON_DECLINED, f"{message} {last.failure_message}", until)
    return _with_room(machines, home)


def _tied_message(home: Home) -> str:
    if not home.is_offline:
        return f"It waits for runtime {home.runtime_name}. {home.tie}"
    # Giving the runtime up loses files, so the command is only named, and gets no button.
    give_up = Remedy.FORGET_RUNTIME.command(runtime=home.runtime_id)
    return (
        f"It waits for runtime {home.runtime_name}, which is offline. {home.tie} "
        f"If that machine is gone for good, `{give_up}` goes on without those files."
    )


def _with_room(machines: Sequence[Machine], home: Home | None) -> list[Machine] | Wait:
    if home:
        at_home = next((machine for machine in machines if machine.runtime.id == home.runtime_id), None)
        if at_home and at_home.free_slots > 0:
            return [at_home]
        if home.tie:
            return Wait(pb.WAIT_REASON_FILES_ELSEWHERE, _tied_message(home), needs_person=not at_home)
        if at_home and not home.saved:
            message = f"It waits for runtime {home.runtime_name}, which has its newest files."
            return Wait(pb.WAIT_REASON_FILES_ELSEWHERE, message)
    if free := [machine for machine in machines if machine.free_slots > 0]:
        return free
    if not any(machine.connected for machine in machines):
        return Wait(
            pb.WAIT_REASON_NO_RUNTIME, f"Runtime {machines[0].runtime.name} is not connected just now."
        )
    return Wait(pb.WAIT_REASON_NO_SLOT, "Every suitable runtime is full.")
