"""Inbox items about machines and the queue, which lapse when their cause has gone."""

from typing import Any

from taskyard.core import holds, times
from taskyard.core.remedies import Remedy
from taskyard.task_store.access.tables import WORKSPACES
from taskyard.task_store.db.set_aside import RecordSetAside
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue.facts import CauseGone, QuotaRanOut, RuntimeFaulted, RuntimeHeld, WorkStuck
from taskyard.task_store.threads import inbox
from taskyard.v1 import inbox_pb2 as pb


def quota_ran_out(tx: Tx, fact: QuotaRanOut) -> None:
    """Say which provider is held on which runtime, and until when."""
    until = times.spoken_moment(fact.until)
    inbox.tell(
        tx,
        inbox.QUOTA,
        fact.task,
        subject_id=fact.runtime.id,
        title=f"{fact.provider} on {fact.runtime.name} is out of quota until {until}",
        message=fact.message,
        remedy=Remedy.LIFT_HOLDS,
        runtime=fact.runtime.id,
    )


def runtime_held(tx: Tx, fact: RuntimeHeld) -> None:
    """Say which tool cannot work on which runtime, and what to do there."""
    inbox.tell(
        tx,
        pb.INBOX_KIND_RUNTIME_HELD,
        tx[WORKSPACES][fact.runtime.workspace_id],
        subject_id=fact.cause_id,
        title=holds.summary(fact.runtime, fact.hold),
        message=f"{fact.hold.message}\nPut that right on {fact.runtime.host}. Taskyard then finds out by "
        "itself within an hour, or at once if you lift the hold.",
        remedy=Remedy.LIFT_HOLDS,
        runtime=fact.runtime.id,
    )


def runtime_faulted(tx: Tx, fact: RuntimeFaulted) -> None:
    """Say why a runtime takes no work at all."""
    inbox.tell(
        tx,
        pb.INBOX_KIND_RUNTIME_HELD,
        tx[WORKSPACES][fact.runtime.workspace_id],
        subject_id=fact.cause_id,
        title=f"Runtime {fact.runtime.name} cannot work",
        message=f"{fact.runtime.fault}\nIt takes work again by itself once that is put right.",
        remedy=Remedy.DISMISS_ITEM,
    )


def work_stuck(tx: Tx, fact: WorkStuck) -> None:
    """Say what has held work up for long, naming one of the tasks."""
    action = fact.wait.action
    blanks: dict[str, Any] = dict(action.arguments) if action else {}
    inbox.tell(
        tx,
        pb.INBOX_KIND_STUCK,
        fact.task,
        subject_id=fact.cause_id,
        title=f"Work is stuck: {fact.task.title}",
        message=fact.wait.message,
        remedy=Remedy[action.name.upper()] if action else Remedy.DISMISS_ITEM,
        **blanks,
    )


def record_set_aside(tx: Tx, fact: RecordSetAside) -> None:
    """Say which record the store passes over, and why."""
    if not (workspace := tx[WORKSPACES].get(fact.workspace_id)):
        return  # An operator's token belongs to no workspace, so only the log can tell of it.
    inbox.tell(
        tx,
        inbox.SET_ASIDE,
        workspace,
        subject_id=fact.record_id,
        title=f"The {fact.noun} {fact.record_id} was set aside",
        message=f"{fact.cause}\nIt is tried again when it is changed, or when a task-store starts.",
        remedy=Remedy.DISMISS_ITEM,
    )


def cause_gone(tx: Tx, fact: CauseGone) -> None:
    """Let the items about a cause lapse."""
    inbox.dealt_with(tx, subject_id=fact.cause_id)
