"""Gives queued tasks to the runtimes whose streams reach this replica: by priority, then by age."""

import functools
import heapq
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping

import structlog
from sqlalchemy import func, select, tuple_

from taskyard.core import limits, times
from taskyard.core import tasks as rules
from taskyard.core.placement import Machine, Wait
from taskyard.internal.v1.records_pb2 import Claim
from taskyard.internal.v1.store_pb2 import Timings
from taskyard.task_store import metrics
from taskyard.task_store.db import schema
from taskyard.task_store.db.kinds import route_needs
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.runtimes import assignments, inputs
from taskyard.task_store.runtimes.fleet import Fleet
from taskyard.task_store.tasks import lifecycle, spending
from taskyard.v1 import agent_pb2
from taskyard.v1 import task_pb2 as pb
from taskyard.v1.runtime_stream_pb2 import AttachResponse, Cancel

log = structlog.get_logger()

Send = Callable[[str, AttachResponse], None]

_TASKS_PER_QUERY = 24
_TASKS_PER_CALL = 200
_BYTES_PER_CALL = 4 * limits.MIB

# The distinct routes, found by hopping along the index, however many tasks each has.
_route = schema.tasks.c.route
_hops = select(func.min(_route).label("route")).where(_route.is_not(None)).cte("hops", recursive=True)
_hops = _hops.union_all(
    select(select(func.min(_route)).where(_route > _hops.c.route).scalar_subquery()).where(
        _hops.c.route.is_not(None)
    )
)
_ROUTES = select(_hops.c.route).where(_hops.c.route.is_not(None))


def dispatch(tx: Tx, exchanges: Mapping[str, Timings], send: Send) -> bool:
    """Send the cancels and assignments that are due. Returns whether it stopped at a limit."""
    for claim in tx.claims.all():
        if claim.unsent_cancel and tx.links[claim.runtime_id].exchange_id in exchanges:
            cancel = Cancel(attempt=claim.attempt, reason=claim.unsent_cancel)
            send(claim.runtime_id, AttachResponse(cancel=cancel))
            claim.ClearField("unsent_cancel")
            tx.claims.save(claim)

    routes = defaultdict(list)
    for (key,) in tx.tasks.rows(_ROUTES):
        routes[route_needs(key)[0]].append(key)
    sent = size = 0
    for workspace_id, keys in routes.items():
        for runtime_id, message in _fill(tx, Fleet(tx, workspace_id), keys, exchanges):
            send(runtime_id, message)
            sent, size = sent + 1, size + message.ByteSize()
            if sent >= _TASKS_PER_CALL or size >= _BYTES_PER_CALL:
                return True
    return False


def _place(task: pb.Task) -> tuple[int, int]:
    return -task.priority, times.micros(task.create_time)


def _fill(
    tx: Tx, fleet: Fleet, keys: list[str], exchanges: Mapping[str, Timings]
) -> Iterator[tuple[str, AttachResponse]]:
    def ours(machines: list[Machine] | Wait) -> list[Machine]:
        if isinstance(machines, Wait):
            return []
        return [m for m in machines if m.free_slots > 0 and tx.links[m.runtime.id].exchange_id in exchanges]

    def queue_of(key: str) -> Iterator[pb.Task]:
        """A route's tasks, for as long as any of them could start."""
        c, last = tx.tasks.c, None
        while ours(fleet.for_route(key)):
            if last is None:
                batch = tx.tasks.by("rank", "created", route=key, limit=_TASKS_PER_QUERY)
            else:
                later = tuple_(c.rank, c.created) > tuple_(*_place(last))
                batch = tx.tasks.where(
                    c.route == key, later, order=[c.rank, c.created], limit=_TASKS_PER_QUERY
                )
            tx.lines.load(task.line_id for task in batch)
            tx.issues.load(task.issue_id for task in batch)
            for last in batch:
                yield last
                if not ours(fleet.for_route(key)):
                    return
            if len(batch) < _TASKS_PER_QUERY:
                return

    for task in heapq.merge(*map(queue_of, keys), key=_place):
        if machines := ours(fleet.for_task(task)):
            machine = min(machines, key=lambda m: m.used_slots / m.runtime.slots)
            tx.timings = exchanges[tx.links[machine.runtime.id].exchange_id]
            agent = fleet.agent(task.agent)
            claim = _claim(tx, task, agent, machine)
            fleet.take(claim, machine)
            yield claim.runtime_id, assignments.message(tx, task, claim, agent)


def _claim(tx: Tx, task: pb.Task, agent: agent_pb2.Agent, machine: Machine) -> Claim:
    if not task.attempts:
        task.input_task_ids[:] = inputs.starting_point(tx, task)
        spending.book_start(tx, task)
    attempt = task.attempts.add(
        number=len(task.attempts) + 1,
        status=pb.ATTEMPT_STATUS_DISPATCHED,
        runtime_id=machine.runtime.id,
        runtime_name=machine.runtime.name,
        provider=agent.provider,
        dispatch_time=times.timestamp(tx.stamp()),
    )
    lifecycle.move(tx, task, rules.DISPATCHED)
    line = lifecycle.line_of(tx, task)
    line.latest.CopyFrom(lifecycle.latest_ref(task))
    line.awaits_late_result = False
    tx.lines.save(line)

    step = tx.steps.get(task.step_id)
    timeouts = (*([step.timeout] if step else []), agent.run_timeout, tx.timings.run_timeout)
    claim = Claim(
        id=lifecycle.claim_id(line.latest),
        workspace_id=task.workspace_id,
        attempt=line.latest,
        runtime_id=machine.runtime.id,
        agent=task.agent,
        lane=rules.lane(task),
        live=True,
        waits_offline=agent.on_offline == agent_pb2.ON_OFFLINE_WAIT,
        run_timeout=next(timeout for timeout in timeouts if times.micros(timeout)),
    )
    lifecycle.set_deadline(tx, claim, tx.now + times.micros(tx.timings.dispatch_timeout))
    waited = (tx.now - times.micros(task.queue_time)) / times.SECOND
    tx.news.effects += [
        functools.partial(metrics.DISPATCH_DELAY.observe, waited),
        functools.partial(
            log.info, "dispatched", task_id=task.id, attempt=attempt.number, runtime=attempt.runtime_name
        ),
    ]
    return tx.claims.add(claim)
