"""Firing an autopilot. A schedule moves on in the commit that fires it, so each time fires once."""

from taskyard.core import schedules, times
from taskyard.core.errors import ResourceExhausted, TaskyardError
from taskyard.core.remedies import Remedy
from taskyard.core.text import headline
from taskyard.internal.v1.records_pb2 import QueuedFiring
from taskyard.task_store.access import agents, repositories
from taskyard.task_store.autopilots import caps, runs
from taskyard.task_store.autopilots.facts import AutopilotChanged
from taskyard.task_store.autopilots.tables import AUTOPILOTS, QUEUED_FIRINGS, RUNS
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.issues import assignee, status
from taskyard.task_store.queue.dispatch import parking
from taskyard.task_store.queue.tables import TASKS
from taskyard.task_store.queue.tasks import lifecycle
from taskyard.task_store.threads import inbox
from taskyard.task_store.workflows import flow
from taskyard.v1 import autopilot_pb2 as pb
from taskyard.v1 import common_pb2, task_pb2
from taskyard.v1.issue_pb2 import Issue

TIMES_SHOWN = 3
MOST_QUEUED = 500
_SKIPS_TO_TELL = 3
_STILL_ACTIVE = "The firing before it was still active."


def plan_firings(tx: Tx, autopilot: pb.Autopilot, after: int) -> None:
    """Set the autopilot's next scheduled times to the first ones after this moment."""
    firings = (
        schedules.next_firings(autopilot.cron, autopilot.timezone, after, TIMES_SHOWN)
        if autopilot.cron
        else []
    )
    autopilot.ClearField("next_times")
    if firings and not autopilot.paused:
        autopilot.next_times.extend(map(times.timestamp, firings))
        tx.wake_clock(firings[0])


def fire_on_schedule(tx: Tx, autopilot: pb.Autopilot) -> None:
    """Fire an autopilot whose time has come. All the times that were missed collapse into this firing."""
    run = pb.AutopilotRun(trigger=pb.AUTOPILOT_TRIGGER_SCHEDULE, scheduled_time=autopilot.next_times[0])
    plan_firings(tx, autopilot, tx.now)
    fire(tx, autopilot, run, autopilot.prompt)


def fire(tx: Tx, autopilot: pb.Autopilot, run: pb.AutopilotRun, prompt: str) -> pb.AutopilotRun:
    """Store a new firing, and start, queue or skip it."""
    run.workspace_id, run.autopilot_id = autopilot.workspace_id, autopilot.id
    obstacle, queues = _obstacle(tx, autopilot), autopilot.overlap == pb.AUTOPILOT_OVERLAP_QUEUE
    if queues and (obstacle or tx[QUEUED_FIRINGS].first(autopilot_id=autopilot.id)):
        _queue(tx, autopilot, run, prompt)
    elif obstacle:
        _skip(tx, autopilot, run, obstacle)
    else:
        run.status = runs.ACTIVE
        _start(tx, autopilot, tx[RUNS].add(run), prompt)
    if cap := run.status in (runs.QUEUED, runs.SKIPPED) and caps.reached_daily_cap(tx, autopilot):
        _tell_of_cap(tx, autopilot, cap)
    tx[AUTOPILOTS].updated(autopilot)
    return run


def _obstacle(tx: Tx, autopilot: pb.Autopilot) -> str:
    """Why no firing can start now; empty if one can."""
    may_overlap = autopilot.allow_overlap or autopilot.overlap == pb.AUTOPILOT_OVERLAP_ALLOW
    if not may_overlap and tx[RUNS].first(active_for=autopilot.id):
        return _STILL_ACTIVE
    return caps.reached_daily_cap(tx, autopilot)


def _queue(tx: Tx, autopilot: pb.Autopilot, run: pb.AutopilotRun, prompt: str) -> None:
    waiting = tx[QUEUED_FIRINGS].count(QUEUED_FIRINGS.c.autopilot_id == autopilot.id)
    if waiting and run.trigger == pb.AUTOPILOT_TRIGGER_SCHEDULE:
        # A scheduled firing carries no payload, so nothing is lost when it gives way.
        _skip(tx, autopilot, run, "Another firing was already waiting.")
        return
    if waiting >= MOST_QUEUED:
        raise ResourceExhausted(
            f"The autopilot has {MOST_QUEUED} firings waiting; send this one again later.", "QUEUE_FULL"
        )
    run.status, run.message = runs.QUEUED, _obstacle(tx, autopilot) or "Earlier firings were waiting."
    tx[RUNS].add(run, run.message)
    queued = QueuedFiring(id=run.id, workspace_id=run.workspace_id, autopilot_id=autopilot.id, prompt=prompt)
    tx[QUEUED_FIRINGS].add(queued)
    runs.wake_queue(tx, autopilot.id)


def start_queued(tx: Tx, queued: QueuedFiring) -> None:
    """Start the first firing of a queue, or leave it until something changes."""
    autopilot, run = tx[AUTOPILOTS][queued.autopilot_id], tx[RUNS][queued.id]
    obstacle = _obstacle(tx, autopilot)
    if obstacle or (autopilot.paused and run.trigger != pb.AUTOPILOT_TRIGGER_MANUAL):
        queued.ClearField("due_time")
        if obstacle not in ("", _STILL_ACTIVE):
            queued.due_time.CopyFrom(times.timestamp((tx.now // times.DAY + 1) * times.DAY))
            _tell_of_cap(tx, autopilot, obstacle)
        tx[QUEUED_FIRINGS].save(queued)
        return
    tx[QUEUED_FIRINGS].delete(queued)
    run.status, run.message = runs.ACTIVE, ""
    tx[RUNS].moved(run)
    _start(tx, autopilot, run, queued.prompt)
    tx[AUTOPILOTS].updated(autopilot)
    runs.wake_queue(tx, autopilot.id)


def autopilot_changed(tx: Tx, fact: AutopilotChanged) -> None:
    """Look again at all that the autopilot's old settings held back, and take their items from the inbox."""
    inbox.dealt_with(tx, subject_id=fact.autopilot.id)
    runs.wake_queue(tx, fact.autopilot.id)
    if fact.autopilot.firing_budget != fact.before.firing_budget:
        parking.unpark(tx, fact.autopilot.workspace_id, TASKS.c.source == task_pb2.TASK_SOURCE_AUTOPILOT)


def _skip(tx: Tx, autopilot: pb.Autopilot, run: pb.AutopilotRun, why: str) -> None:
    run.status, run.message = runs.SKIPPED, why
    run.end_time.CopyFrom(times.timestamp(tx.now))
    tx[RUNS].add(run, why)
    autopilot.skips_in_a_row += 1
    if autopilot.skips_in_a_row == _SKIPS_TO_TELL and not caps.reached_daily_cap(tx, autopilot):
        queues = autopilot.overlap == pb.AUTOPILOT_OVERLAP_QUEUE
        inbox.tell(
            tx,
            inbox.SCHEDULE_SKIPPED,
            autopilot,
            title=f"The autopilot {autopilot.name} was skipped {_SKIPS_TO_TELL} times in a row",
            message=why,
            remedy=Remedy.OVERLAP_FIRINGS if queues else Remedy.QUEUE_FIRINGS,
            autopilot=autopilot.name,
        )


def _tell_of_cap(tx: Tx, autopilot: pb.Autopilot, sentence: str) -> None:
    """Tell the inbox of a daily cap, once a day, with the command that doubles it."""
    if autopilot.spent.cap_told:
        return
    autopilot.spent.cap_told = True
    tx[AUTOPILOTS].save(autopilot)
    flag, amount = caps.raised(autopilot)
    inbox.tell(
        tx,
        inbox.SCHEDULE_SKIPPED,
        autopilot,
        title=f"The autopilot {autopilot.name} starts nothing more until midnight UTC",
        message=sentence,
        remedy=Remedy.RAISE_AUTOPILOT_CAP,
        autopilot=autopilot.name,
        flag=flag,
        amount=amount,
    )


def _start(tx: Tx, autopilot: pb.Autopilot, run: pb.AutopilotRun, prompt: str) -> None:
    inbox.dealt_with(tx, subject_id=autopilot.id, kind=inbox.SCHEDULE_SKIPPED)
    caps.today(tx, autopilot).firings += 1
    _launch(tx, autopilot, run, prompt)
    tx[RUNS].save(run)
    autopilot.latest_run.CopyFrom(run)
    autopilot.skips_in_a_row = 0


def _launch(tx: Tx, autopilot: pb.Autopilot, run: pb.AutopilotRun, prompt: str) -> None:
    workspace_id = autopilot.workspace_id
    try:
        agent = autopilot.agent and agents.CATALOG.find(tx, workspace_id, autopilot.agent).name
        refs = repositories.resolve(tx, workspace_id, autopilot.repositories)
    except TaskyardError as error:
        _fail_to_start(tx, autopilot, run, error)
        return
    inbox.dealt_with(tx, subject_id=autopilot.id, kind=inbox.FAILURE)
    title = headline(f"{autopilot.name}: {headline(autopilot.prompt)}".removesuffix(": "))
    if autopilot.mode == pb.AUTOPILOT_MODE_RUN:
        task = task_pb2.Task(
            workspace_id=workspace_id,
            agent=agent,
            source=task_pb2.TASK_SOURCE_AUTOPILOT,
            title=title,
            prompt=prompt,
            priority=autopilot.priority,
            repositories=refs,
            autopilot_run_id=run.id,
        )
        run.task_id = lifecycle.queue(tx, task).id
        return
    issue = Issue(
        workspace_id=workspace_id,
        title=title,
        description=prompt,
        workflow=autopilot.workflow,
        repositories=refs,
        priority=autopilot.priority,
        budget=autopilot.firing_budget if autopilot.HasField("firing_budget") else None,
        author=common_pb2.Author(kind=common_pb2.AUTHOR_KIND_SYSTEM, name=autopilot.name),
        autopilot_run_id=run.id,
    )
    status.file(tx, issue)
    run.issue_id, run.issue_number = issue.id, issue.number
    tx[RUNS].save(run)
    if agent:
        run.task_id = assignee.assign(tx, issue, agent).id
    else:
        flow.start(tx, issue)


def _fail_to_start(tx: Tx, autopilot: pb.Autopilot, run: pb.AutopilotRun, error: TaskyardError) -> None:
    runs.end(tx, run, runs.FAILED, error.message)
    inbox.tell(
        tx,
        inbox.FAILURE,
        autopilot,
        title=f"The autopilot {autopilot.name} could not start",
        message=error.message,
        remedy=Remedy.SET_AUTOPILOT_AGENT if error.reason == "AGENT_NOT_FOUND" else Remedy.SET_AUTOPILOT_REPO,
        autopilot=autopilot.name,
    )
