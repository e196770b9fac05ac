"""Notices work that is stuck: held up for long by something that only a person can change.

A look reads a sample of the tasks, and each cause is announced once, so neither the cost nor the number of
inbox items grows with the backlog.
"""

import contextlib
import hashlib

from taskyard.core import tasks as rules
from taskyard.core import times
from taskyard.core.placement import Wait
from taskyard.internal.v1.records_pb2 import Blockage, Lookout
from taskyard.task_store.db.set_aside import blaming
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue.dispatch import routes
from taskyard.task_store.queue.dispatch.waits import Waits
from taskyard.task_store.queue.facts import CauseGone, WorkStuck
from taskyard.task_store.queue.tables import CLAIMS, LOOKOUTS, TASKS
from taskyard.v1.task_pb2 import Task

STUCK_AFTER = 30 * times.MINUTE
_LOOK_EVERY = times.MINUTE
_OLDEST_TASKS = 50


def keep_watch(tx: Tx, has_work: bool) -> None:
    """At the end of a turn: begin to watch a workspace that has work, or see if a told cause has gone."""
    if lookout := tx[LOOKOUTS].get(tx.workspace_id):
        waits = Waits(tx, lookout.id)
        if any(each.told and not _still_holds(tx, waits, each) for each in lookout.blockages):
            look(tx, lookout)
    elif has_work:
        _look_again_later(tx, tx[LOOKOUTS].add(Lookout(id=tx.workspace_id, workspace_id=tx.workspace_id)))


def look(tx: Tx, lookout: Lookout) -> None:
    """Bring the list of causes up to date, and announce those that have lasted long or have gone."""
    sample = tx[TASKS].load(each.task_id for each in lookout.blockages) + sample_tasks(tx, lookout.id)
    found = blockers(Waits(tx, lookout.id), sample)
    known = {each.id: each for each in lookout.blockages}
    for gone in (each for each in known.values() if each.told and each.id not in found):
        tx.announce(CauseGone(gone.id))
    blockages = []
    for cause_id, (task, wait) in found.items():
        blockage = known.get(cause_id) or Blockage(id=cause_id, since_time=times.timestamp(tx.now))
        blockage.task_id = task.id
        if not blockage.told and tx.now - times.micros(blockage.since_time) >= STUCK_AFTER:
            blockage.told = True
            tx.announce(WorkStuck(task, wait, cause_id))
        blockages.append(blockage)
    lookout.ClearField("blockages")
    lookout.blockages.extend(blockages)
    if any(task.status in rules.OPEN for task in sample):
        _look_again_later(tx, lookout)
    else:
        tx[LOOKOUTS].delete(lookout)


def sample_tasks(tx: Tx, workspace_id: str) -> list[Task]:
    """The first task of each route, the oldest queued ones, and those that wait for an offline runtime."""
    tasks = tx[TASKS]
    sample = tasks.by("created", workspace_id=workspace_id, status=rules.QUEUED, limit=_OLDEST_TASKS)
    for route in routes.in_use(tx, workspace_id):
        sample += tasks.by("rank", "created", workspace_id=workspace_id, route=route, limit=1)
    claims = tx[CLAIMS].of_workspace(workspace_id)
    return sample + tasks.load(each.attempt.task_id for each in claims if each.live and each.waits_offline)


def blockers(waits: Waits, tasks: list[Task]) -> dict[str, tuple[Task, Wait]]:
    """By cause, the first task that needs a person for something that has no inbox item of its own."""
    found: dict[str, tuple[Task, Wait]] = {}
    for task in tasks:
        # Only for a queued task does being set aside become its wait, and so end the failure.
        with blaming(TASKS, task.id) if task.status == rules.QUEUED else contextlib.nullcontext():
            wait = waits.wait(task)
        if wait and wait.needs_person and not wait.told:
            found.setdefault(_cause_id(task, wait), (task, wait))
    return found


def _cause_id(task: Task, wait: Wait) -> str:
    return hashlib.sha256(f"{task.workspace_id}/{wait.message}".encode()).hexdigest()[:32]


def _still_holds(tx: Tx, waits: Waits, blockage: Blockage) -> bool:
    return blockage.id in blockers(waits, tx[TASKS].load([blockage.task_id]))


def _look_again_later(tx: Tx, lookout: Lookout) -> None:
    lookout.look_time.CopyFrom(times.timestamp(tx.now + _LOOK_EVERY))
    tx[LOOKOUTS].save(lookout)
