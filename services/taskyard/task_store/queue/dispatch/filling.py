"""Fills the free slots of the runtimes whose streams reach this replica."""

import functools
import itertools
from collections.abc import Callable, Container, Iterator

import structlog

from taskyard.core import limits, times
from taskyard.core import tasks as rules
from taskyard.core.errors import DataLoss
from taskyard.core.placement import Machine, Route, Wait
from taskyard.internal.v1.records_pb2 import Claim, WorkLine
from taskyard.task_store.db.dialects import outage
from taskyard.task_store.db.kinds import folded
from taskyard.task_store.db.set_aside import blaming
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue import claims, commands, metrics
from taskyard.task_store.queue.claims import claim_id
from taskyard.task_store.queue.dispatch import assignments, inputs, lookout, parking
from taskyard.task_store.queue.dispatch.fleet import Fleet
from taskyard.task_store.queue.dispatch.heads import Heads
from taskyard.task_store.queue.dispatch.order import AgentTurns
from taskyard.task_store.queue.sources import source_of
from taskyard.task_store.queue.tables import CLAIMS, LINES, PRESENCES, TASKS
from taskyard.task_store.queue.tasks import lifecycle, messages, spending
from taskyard.v1 import agent_pb2
from taskyard.v1 import task_pb2 as pb
from taskyard.v1.runtime_stream_pb2 import AttachResponse, Cancel

log = structlog.get_logger()

Send = Callable[[str, AttachResponse], None]

_TASKS_PER_TURN = 200
_BYTES_PER_TURN = 4 * limits.MIB


def dispatch(tx: Tx, exchange_ids: Container[str], send: Send, turns: AgentTurns) -> bool:
    """Send the commands, cancels and assignments that are due in the turn's workspace, over these exchanges.

    Returns whether it stopped early to keep the turn short, and so should be called again.
    """

    def is_ours(runtime_id: str) -> bool:
        presence = tx[PRESENCES].get(runtime_id)
        return presence is not None and presence.exchange_id in exchange_ids

    for claim in tx[CLAIMS].of_workspace(tx.workspace_id):
        if claim.last_sent_command < claim.last_command and is_ours(claim.runtime_id):
            for command in commands.take_unsent(tx, claim):
                send(claim.runtime_id, command)
        if claim.unsent_cancel and is_ours(claim.runtime_id):
            cancel = Cancel(attempt=claim.attempt, reason=claim.unsent_cancel)
            send(claim.runtime_id, AttachResponse(cancel=cancel))
            claim.ClearField("unsent_cancel")
            tx[CLAIMS].save(claim)
    heads = Heads.of(tx)
    is_unfinished = bool(heads.keys) and _Filling(tx, heads, is_ours, send).run(turns)
    lookout.keep_watch(tx, has_work=bool(heads.keys))
    return is_unfinished


class _Filling:
    """One pass over the queue."""

    def __init__(self, tx: Tx, heads: Heads, is_ours: Callable[[str], bool], send: Send) -> None:
        self._tx = tx
        self._heads = heads
        self._is_ours = is_ours
        self._send = send
        self._fleet = Fleet(tx, tx.workspace_id)
        self._unfinished = False

    def run(self, turns: AgentTurns) -> bool:
        capped: list[pb.Task] = []
        sent = size = 0
        for task in turns.in_order(map(self._tasks_of, self._heads.keys), self._fleet.load_of):
            with blaming(TASKS, task.id):
                if self._fleet.own_wait(task):
                    capped.append(task)
                elif machines := list(self._with_room(self._fleet.for_task(task))):
                    sent, size = sent + 1, size + self._assign(task, machines)
                    turns.note_start(task.agent)
            if sent + len(capped) >= _TASKS_PER_TURN or size >= _BYTES_PER_TURN:
                self._unfinished = True
                break
        parking.park(self._tx, capped)
        return self._unfinished or self._tx[TASKS].met_unreadable

    def _with_room(self, machines: list[Machine] | Wait) -> Iterator[Machine]:
        if not isinstance(machines, Wait):
            yield from (each for each in machines if each.free_slots > 0 and self._is_ours(each.runtime.id))

    def _tasks_of(self, key: str) -> Iterator[pb.Task]:
        """A route's tasks in order, for as long as any of them could start."""
        if not (route := Route.decode(key)):
            self._repair(key)
            return
        tasks = self._heads.tasks(self._tx, key)
        while self._has_room(route, key) and (task := next(tasks, None)):
            yield task

    def _has_room(self, route: Route, key: str) -> bool:
        """Whether any task of a route could start. If that cannot be worked out, its first task is blamed."""
        try:
            return any(self._with_room(self._fleet.for_route(route)))
        except Exception as error:
            if outage(error):
                raise
            for first in itertools.islice(self._heads.tasks(self._tx, key), 1):
                with blaming(TASKS, first.id):
                    raise
            return False

    def _repair(self, key: str) -> None:
        """Derive a route that cannot be read anew, from the tasks themselves."""
        for task in itertools.islice(self._heads.tasks(self._tx, key), _TASKS_PER_TURN):
            self._tx[TASKS].save(task)
            self._tx.after_commit(functools.partial(log.warning, "a route was repaired", task_id=task.id))
        self._unfinished = True

    def _assign(self, task: pb.Task, machines: list[Machine]) -> int:
        """Dispatch a task to the least loaded of the machines, and return the size of its assignment."""
        machine = min(machines, key=lambda each: each.used_slots / each.runtime.slots)
        if isinstance(agent := self._fleet.runner(Route.of(task)), Wait):
            raise DataLoss(f"The agent {task.agent} is missing or damaged.", "DAMAGED_RECORD")
        claim = _claim(self._tx, task, agent, machine)
        self._fleet.take(claim, machine)
        message = assignments.message(self._tx, task, claim, agent)
        self._send(claim.runtime_id, message)
        return message.ByteSize()


def _leave_others_session(line: WorkLine, task: pb.Task) -> None:
    """Have a line begin a fresh session when it passes between an agent and a fallback."""
    fallback = task.attempts[-1].fallback
    if line.fallback != fallback and line.session_id:
        line.session_notice = f"The last session was {line.fallback or task.agent}'s, so this is a fresh one."
        line.ClearField("session_id")
    line.fallback = fallback


def _claim(tx: Tx, task: pb.Task, agent: agent_pb2.Agent, machine: Machine) -> Claim:
    """Begin a new attempt at a task, on a machine."""
    if not task.attempts:
        task.input_task_ids[:] = inputs.starting_point(tx, task)
    attempt = task.attempts.add(
        number=len(task.attempts) + 1,
        status=pb.ATTEMPT_STATUS_DISPATCHED,
        runtime_id=machine.runtime.id,
        runtime_name=machine.runtime.name,
        provider=agent.provider,
        dispatch_time=times.timestamp(tx.stamp()),
        fallback="" if folded(agent.name) == folded(task.agent) else agent.name,
    )
    if attempt.number == 1:
        spending.book_start(tx, task)
    lifecycle.move(tx, task, rules.DISPATCHED)
    line = lifecycle.line_of(tx, task)
    messages.inherit(tx, task, line)
    _leave_others_session(line, task)
    line.latest.CopyFrom(lifecycle.latest_ref(task))
    line.awaits_late_result = False
    tx[LINES].save(line)

    timings = tx[PRESENCES][machine.runtime.id].timings
    run_timeout = (
        source_of(tx, task).terms(tx, task).timeout
        or times.micros(agent.run_timeout)
        or times.micros(timings.run_timeout)
    )
    claim = Claim(
        id=claim_id(line.latest),
        workspace_id=task.workspace_id,
        attempt=line.latest,
        runtime_id=machine.runtime.id,
        agent=rules.runner(task),
        lane=rules.lane(task),
        live=True,
        for_chat=bool(task.chat_id),
        waits_offline=agent.on_offline == agent_pb2.ON_OFFLINE_WAIT,
        run_timeout=times.duration(run_timeout),
    )
    claims.set_deadline(tx, tx[CLAIMS].add(claim), tx.now + times.micros(timings.dispatch_timeout))
    waited = (tx.now - times.micros(task.queue_time)) / times.SECOND

    def tell_operators() -> None:
        metrics.DISPATCH_DELAY.observe(waited)
        log.info("dispatched", task_id=task.id, attempt=attempt.number, runtime=attempt.runtime_name)

    tx.note_after_commit(tell_operators)
    return claim
