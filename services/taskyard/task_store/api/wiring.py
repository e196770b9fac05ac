"""The one list of how the layers fit together: handlers, listeners, extensions and duties."""

import importlib
from collections.abc import Callable
from datetime import timedelta
from typing import Any, TypeVar

from taskyard.task_store.access import fallbacks, people, sessions
from taskyard.task_store.access.facts import (
    AgentChanged,
    AgentDeleted,
    PersonChanged,
    PriceSet,
    RepositoryChanged,
    RunsStopped,
    WorkspaceDeleted,
)
from taskyard.task_store.api import receipts, retention
from taskyard.task_store.autopilots import caps, firing, runs, webhooks
from taskyard.task_store.autopilots.facts import AutopilotChanged
from taskyard.task_store.autopilots.tables import AUTOPILOTS, QUEUED_FIRINGS
from taskyard.task_store.db.duties import Duty, timer
from taskyard.task_store.db.set_aside import RecordSetAside
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.db.wiring import Wiring
from taskyard.task_store.events import journal
from taskyard.task_store.forges import following
from taskyard.task_store.forges import webhooks as forge_webhooks
from taskyard.task_store.forges.health import ForgeProblems
from taskyard.task_store.issues import (
    admission,
    assignee,
    blocking,
    budgets,
    landing,
    sub_issues,
    takeovers,
    tries,
)
from taskyard.task_store.issues.facts import IssueMoved
from taskyard.task_store.issues.tables import ISSUES
from taskyard.task_store.issues.work import IssueSource, IssueThreads
from taskyard.task_store.queue import listeners as queue
from taskyard.task_store.queue.claims import AttemptTokens
from taskyard.task_store.queue.dispatch import lookout
from taskyard.task_store.queue.facts import (
    CauseGone,
    CheckRan,
    QuotaRanOut,
    RuntimeFaulted,
    RuntimeHeld,
    SessionKnown,
    Spent,
    TaskEnded,
    TaskStarted,
    TaskWithdrawn,
    WentUnpriced,
    WorkExpired,
    WorkExpiring,
    WorkStuck,
)
from taskyard.task_store.queue.runtimes import api as runtimes
from taskyard.task_store.queue.runtimes import holds, joining
from taskyard.task_store.queue.tables import LOOKOUTS, RUNTIMES, TASKS
from taskyard.task_store.queue.tasks import expiry, logs, messages, outcomes
from taskyard.task_store.settings import StoreSettings
from taskyard.task_store.threads import addressing, alerts, attachments, questions, steering, unpriced
from taskyard.task_store.threads import listeners as threads
from taskyard.task_store.threads.chat_work import ChatSource, ChatThreads
from taskyard.task_store.threads.facts import QuestionAnswered, QuestionDeleted
from taskyard.task_store.views.referrers import RuntimeStreams, SetUpReferrers
from taskyard.task_store.workflows import reactions, recovery, reviews, rework
from taskyard.task_store.workflows.tables import STEPS
from taskyard.task_store.workflows.work import WorkflowDriver, WorkflowSource

F = TypeVar("F")

# Importing these modules fills the table of handlers.
_HANDLERS = """
    access.workspaces access.people access.tokens access.sessions access.agents access.repositories
    access.skills access.prices
    queue.tasks.api queue.tasks.logs queue.tasks.checkpoints queue.runtimes.api queue.runtimes.joining
    queue.tasks.pausing threads.steering threads.comments threads.chats threads.inbox
    issues.api issues.actions issues.stopping issues.landing issues.owners
    issues.tries issues.rewinding issues.takeovers issues.importing
    threads.attachments issues.attachments
    workflows.templates workflows.api
    autopilots.api autopilots.webhooks
    views.caller views.tasks views.diffs views.usage views.status
    events.audit events.journal events.subscriptions events.notifiers
    forges.api forges.links forges.loans forges.webhooks
    api.apply
"""


def load_handlers() -> None:
    """Fill the table of handlers."""
    for module in _HANDLERS.split():
        importlib.import_module(f"taskyard.task_store.{module}")


def _on(
    fact: type[F], *listeners: Callable[[Tx, F], object]
) -> tuple[type, tuple[Callable[[Tx, Any], object], ...]]:
    return fact, listeners


WIRING = Wiring(
    listeners=dict(
        [
            _on(RecordSetAside, alerts.record_set_aside),
            _on(
                WorkspaceDeleted,
                queue.workspace_deleted,
                webhooks.workspace_deleted,
                forge_webhooks.workspace_deleted,
                journal.workspace_deleted,
            ),
            _on(PersonChanged, people.keep_own_rights, sessions.person_changed, addressing.person_changed),
            _on(AgentChanged, queue.agent_changed, unpriced.agent_changed),
            _on(RepositoryChanged, following.repository_changed),
            _on(AgentDeleted, queue.agent_deleted, assignee.agent_deleted, fallbacks.agent_deleted),
            _on(AutopilotChanged, firing.autopilot_changed),
            _on(
                TaskStarted,
                threads.task_started,
                threads.tell_of_fallback,
                assignee.task_started,
                tries.task_started,
                reactions.task_started,
            ),
            _on(
                TaskEnded,
                # These come first, so that the others see a late message's follow-up.
                steering.task_ended,
                messages.task_ended,
                runs.task_ended,
                questions.task_ended,
                threads.post_outcome,
                assignee.task_ended,
                tries.task_ended,
                following.task_ended,
                reactions.task_ended,
                sub_issues.task_ended,
                blocking.task_ended,
                threads.tell_of_failure,
            ),
            _on(
                TaskWithdrawn,
                messages.task_ended,
                questions.task_ended,
                runs.task_ended,
                sub_issues.task_ended,
            ),
            _on(SessionKnown, reactions.session_known),
            _on(Spent, budgets.book, caps.book, admission.task_dispatched),
            _on(WentUnpriced, unpriced.went_unpriced),
            _on(PriceSet, unpriced.price_set),
            _on(QuotaRanOut, alerts.quota_ran_out),
            _on(RuntimeHeld, alerts.runtime_held),
            _on(RuntimeFaulted, alerts.runtime_faulted),
            _on(WorkStuck, alerts.work_stuck),
            _on(CauseGone, alerts.cause_gone),
            _on(RunsStopped, queue.runs_stopped),
            _on(CheckRan, assignee.check_ran, reactions.check_ran),
            _on(QuestionAnswered, reviews.question_settled),
            _on(
                QuestionDeleted,
                assignee.question_deleted,
                reviews.question_settled,
                blocking.question_deleted,
            ),
            _on(WorkExpiring, landing.work_expiring),
            _on(WorkExpired, landing.work_expired),
            _on(
                IssueMoved,
                takeovers.issue_moved,
                rework.issue_moved,
                runs.issue_moved,
                following.issue_moved,
                admission.issue_moved,
                sub_issues.issue_moved,
                blocking.issue_moved,
            ),
        ]
    ),
    extensions=[
        AttemptTokens(),
        sessions.Sessions(),
        RuntimeStreams(),
        SetUpReferrers(),
        runtimes.RuntimeProviders(),
        # A workflow's tasks belong to an issue too, so their source comes first.
        WorkflowSource(),
        IssueSource(),
        ChatSource(),
        caps.FiringSource(),
        IssueThreads(),
        admission.IssueAdmission(),
        ChatThreads(),
        WorkflowDriver(),
        ForgeProblems(),
    ],
)

# What is done as soon as it falls due.
TIMERS: list[Duty[Any]] = [
    timer(TASKS, outcomes.end_pause),
    timer(RUNTIMES, holds.end_due_pauses),
    timer(LOOKOUTS, lookout.look),
    timer(STEPS, recovery.release_step),
    timer(ISSUES, recovery.retry_issue),
    timer(AUTOPILOTS, firing.fire_on_schedule, limit=50),
    timer(QUEUED_FIRINGS, firing.start_queued, limit=50),
]


def sweeps(settings: StoreSettings) -> list[Duty[Any]]:
    """The duties that delete records which are past their retention."""
    return [
        *retention.sweeps(settings.history_retention),
        *expiry.sweeps(settings.checkpoint_retention),
        runtimes.sweep(timedelta(days=7)),
        joining.sweep(),
        attachments.sweep(),
    ]


def trims(settings: StoreSettings) -> list[Callable[[Tx], bool]]:
    """The deletions that need no turn. Each deletes a little, and says whether more is left."""
    return [
        lambda tx: journal.trim(tx, settings.event_retention, settings.subscription_retention),
        lambda tx: logs.trim(tx, settings.log_retention),
        sessions.trim,
        lambda tx: receipts.trim(tx, timedelta(days=1)),
    ]
