"""Firing an autopilot. A schedule moves on in the commit that fires it, so each time fires once."""

from taskyard.core import schedules, times
from taskyard.core.errors import TaskyardError
from taskyard.core.text import headline
from taskyard.task_store.access import agents, repositories
from taskyard.task_store.autopilots import runs
from taskyard.task_store.autopilots.tables import AUTOPILOTS, RUNS
from taskyard.task_store.calls import lookup
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.issues import assignee, status
from taskyard.task_store.queue.tasks import lifecycle
from taskyard.task_store.threads import inbox
from taskyard.task_store.workflows import flow
from taskyard.v1 import autopilot_pb2 as pb
from taskyard.v1 import common_pb2, task_pb2
from taskyard.v1.issue_pb2 import Issue

TIMES_SHOWN = 3
_SKIPS_TO_TELL = 3


def plan_firings(tx: Tx, autopilot: pb.Autopilot, after: int) -> None:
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
    run.workspace_id, run.autopilot_id = autopilot.workspace_id, autopilot.id
    if not autopilot.allow_overlap and tx[RUNS].first(active_for=autopilot.id):
        _skip(tx, autopilot, run)
    else:
        run.status = runs.ACTIVE
        tx[RUNS].add(run)
        _launch(tx, autopilot, run, prompt)
        tx[RUNS].save(run)
        autopilot.latest_run.CopyFrom(run)
        autopilot.skips_in_a_row = 0
    tx[AUTOPILOTS].updated(autopilot)
    return run


def _skip(tx: Tx, autopilot: pb.Autopilot, run: pb.AutopilotRun) -> None:
    run.status, run.message = runs.SKIPPED, "The firing before it was still active."
    run.end_time.CopyFrom(times.timestamp(tx.now))
    tx[RUNS].add(run, run.message)
    autopilot.skips_in_a_row += 1
    if autopilot.skips_in_a_row == _SKIPS_TO_TELL:
        title = f"The autopilot {autopilot.name} was skipped {_SKIPS_TO_TELL} times in a row"
        command = f"autopilot runs {autopilot.name}"
        inbox.tell(tx, inbox.SCHEDULE_SKIPPED, autopilot, title=title, message=run.message, command=command)


def _launch(tx: Tx, autopilot: pb.Autopilot, run: pb.AutopilotRun, prompt: str) -> None:
    workspace_id = autopilot.workspace_id
    agent = agents.CATALOG.named(tx, workspace_id, autopilot.agent)
    try:
        if autopilot.agent and not agent:
            raise lookup.not_found("agent", autopilot.agent)
        refs = repositories.resolve(tx, workspace_id, autopilot.repositories)
    except TaskyardError as error:
        runs.end(tx, run, runs.FAILED, error.message)
        title, command = f"The autopilot {autopilot.name} could not start", f"autopilot get {autopilot.name}"
        inbox.tell(tx, inbox.FAILURE, autopilot, title=title, message=error.message, command=command)
        return
    title = headline(f"{autopilot.name}: {headline(autopilot.prompt)}".removesuffix(": "))
    if agent and autopilot.mode == pb.AUTOPILOT_MODE_RUN:
        task = task_pb2.Task(
            workspace_id=workspace_id, agent=agent.name, source=task_pb2.TASK_SOURCE_AUTOPILOT
        )
        task.title, task.prompt, task.priority, task.autopilot_run_id = (
            title,
            prompt,
            autopilot.priority,
            run.id,
        )
        task.repositories.extend(refs)
        run.task_id = lifecycle.queue(tx, task).id
        return
    issue = Issue(
        workspace_id=workspace_id,
        title=title,
        description=prompt,
        workflow=autopilot.workflow,
        repositories=refs,
        priority=autopilot.priority,
        author=common_pb2.Author(kind=common_pb2.AUTHOR_KIND_SYSTEM, name=autopilot.name),
        autopilot_run_id=run.id,
    )
    status.file(tx, issue)
    run.issue_id, run.issue_number = issue.id, issue.number
    tx[RUNS].save(run)
    if agent:
        run.task_id = assignee.assign(tx, issue, agent.name).id
    else:
        flow.start(tx, issue)
