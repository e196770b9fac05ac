"""One checker for each promise. It reads a history, and yields a sentence for each violation."""

import itertools
from collections import Counter, defaultdict

from taskyard.v1 import event_pb2, issue_pb2, task_pb2
from tests.chaos.faults import CLOCK_STEP, fill_disk, step_clock_ahead, step_clock_back
from tests.chaos.rig import OFFLINE_AFTER
from tests.chaos.workload import DIAMOND, LOG_LINES, mark_of
from tests.support.tracebacks import find_traceback


def nothing_accepted_is_lost(history):
    yield from _lost_or_doubled_records(history)
    for task in history.accepted.cancellations:
        if task.id in history.tasks and history.tasks[task.id].status != task_pb2.TASK_STATUS_CANCELLED:
            yield f"task {task.id} was cancelled, and is no longer"
    for run in history.runs:
        if not history.attempt_of(run):
            yield f"{_name(run)} ran, and is not in the history"
    for task in history.tasks.values():
        if not task.HasField("end_time"):
            yield f"task {task.id} is still {task_pb2.TaskStatus.Name(task.status)}: {task.wait_message}"
    for issue in history.issues.values():
        if issue.status != issue_pb2.ISSUE_STATUS_COMPLETED:
            yield f"issue {issue.number} is still {issue_pb2.IssueStatus.Name(issue.status)}"
    yield from _unheard_messages(history)
    yield from _gaps_and_repeats(history)


def _lost_or_doubled_records(history):
    accepted = history.accepted
    for kind, handed_in, stored, text in [
        ("task", accepted.tasks, history.tasks.values(), "prompt"),
        ("message", accepted.messages, history.comments, "body"),
        ("issue", accepted.issues, history.issues.values(), "title"),
    ]:
        ids = defaultdict(list)
        for record in stored:
            ids[getattr(record, text)].append(record.id)
        for record in handed_in:
            if (found := ids[getattr(record, text)]) != [record.id]:
                yield f"{kind} {record.id} was accepted, and is stored as {found or 'nothing'}"


def _unheard_messages(history):
    task_for = {comment: task for task in history.tasks.values() for comment in task.comment_ids}
    lines = _runs_by_line(history)
    for message in history.accepted.messages:
        if not (task := task_for.get(message.id)):
            yield f"message {message.id} went to no task"
        elif _completed(task) and not any(message.body in run.prompt for run in lines[task.line_id]):
            yield f"message {message.id} counts as answered by task {task.id}, and reached no agent"


def _gaps_and_repeats(history):
    for task_id, log in history.logs.items():
        winner = _completed(history.tasks[task_id])
        lines = [entry.text for entry in log if entry.attempt == winner.number and entry.text in LOG_LINES]
        if lines != LOG_LINES:
            yield f"task {task_id} logged {LOG_LINES}, and its log has {lines}"
    if history.watch_error:
        yield f"the watch of events ended: {history.watch_error}"
    elif history.watched[: len(history.events)] != history.events:
        yield f"a watch gave {len(history.watched)} events that differ from the {len(history.events)} stored"


def one_owner(history):
    for runs in _runs_by_line(history).values():
        for earlier, later in itertools.combinations(runs, 2):
            if _name(earlier) == _name(later):
                yield f"{_name(later)} was launched twice"
            elif (overlap := earlier.last_active - later.began) > 0:
                yield f"{_name(earlier)} was active {overlap:.2f} s after {_name(later)} began"
    finished = {(run.task_id, run.attempt) for run in history.runs if run.finished}
    for task in history.tasks.values():
        winners = [a.number for a in task.attempts if a.status == task_pb2.ATTEMPT_STATUS_COMPLETED]
        if len(winners) != (task.status == task_pb2.TASK_STATUS_COMPLETED):
            yield f"task {task.id} is {task_pb2.TaskStatus.Name(task.status)}; attempts {winners} completed"
        elif winners and (task.output != mark_of(task.id, *winners) or (task.id, *winners) not in finished):
            yield f"task {task.id} has an answer that attempt {winners[0]} did not give: {task.output!r}"
    yield from _second_outcomes(history)


def _second_outcomes(history):
    final = {"TASK_STATUS_COMPLETED", "TASK_STATUS_CANCELLED", "STEP_STATUS_DONE"}
    outcomes = {}
    for event in history.events:
        if event.action == event_pb2.EVENT_ACTION_MOVED and event.record_id in outcomes:
            yield f"{event.record_id} moved from {outcomes[event.record_id]} to {event.status}"
        elif event.status in final:
            outcomes[event.record_id] = event.status
    answers = Counter(comment.author.task_id for comment in history.comments if comment.author.task_id)
    yield from (f"task {task_id} answered {count} times" for task_id, count in answers.items() if count > 1)


def work_follows_the_task(history):
    lines = _runs_by_line(history)
    for (line, session, mark), since in _known_to_be_saved(history).items():
        for run in lines[line]:
            if _earliest(history, history.attempt_of(run).dispatch_time) < since or "found" not in run.notes:
                continue
            if session and run.resumed != session:
                yield f"{_name(run)} was given {run.resumed or 'no session'} in place of {session}"
            if mark and mark not in run.notes["found"]:
                yield f"{_name(run)} did not find {mark}, which had been saved"
    yield from _stranded_without_cause(history)
    answers = {(task.issue_id, task.node): task.output for task in history.tasks.values() if _completed(task)}
    for run in itertools.chain(*lines.values()):
        task = history.tasks[run.task_id]
        for need in DIAMOND.get(task.node, []):
            if "found" in run.notes and answers.get((task.issue_id, need)) not in run.notes["found"]:
                yield f"{_name(run)}, step {task.node}, did not find the files of step {need}"


def _stranded_without_cause(history):
    """Files may go down with their machine only if its own disk was too full to pack them."""
    for task_id, runtime_id in history.stranded.items():
        task = history.tasks[task_id]
        attempts = (
            attempt
            for other in history.tasks.values()
            if other.line_id == task.line_id or (task.issue_id and other.issue_id == task.issue_id)
            for attempt in other.attempts
        )
        if not any(each.runtime_id == runtime_id and _had_no_room(history, each) for each in attempts):
            yield f"task {task_id} needed files that only {runtime_id} had, though its disk had room"


def _had_no_room(history, attempt):
    """Whether the disk of the attempt's runtime was full before its processes were known to be gone."""
    return any(
        fault.harm is fill_disk
        and attempt.runtime_name in fault.targets
        and _earliest(history, attempt.dispatch_time) < fault.ended
        and not (attempt.HasField("exit_time") and _latest(history, attempt.exit_time) < fault.began)
        for fault in history.faults
    )


def _known_to_be_saved(history):
    """Since when the store surely had a line's session, or an attempt's mark."""
    saved = {}
    for moment, task in history.sightings:
        if task.status == task_pb2.TASK_STATUS_RUNNING:
            attempt = task.attempts[-1]
            mark = mark_of(task.id, attempt.number)
            saved.setdefault(
                (task.line_id, attempt.session_id, mark if mark in stored_files(task) else ""), moment
            )
    for run in history.runs:
        attempt = history.attempt_of(run)
        handed_over = (task_pb2.ATTEMPT_STATUS_COMPLETED, task_pb2.ATTEMPT_STATUS_RELEASED)
        if attempt and attempt.status in handed_over and "marked" in run.notes:
            if attempt.runtime_id in history.stranded.values() and _had_no_room(history, attempt):
                continue  # Its files could not be packed, and were given up with their machine.
            key = history.tasks[run.task_id].line_id, attempt.session_id, mark_of(run.task_id, run.attempt)
            saved.setdefault(key, _latest(history, attempt.end_time))
    return saved


def stored_files(task):
    repositories = task.work.repositories if task.work.checkpoint_id else []
    return [file.path for repository in repositories for file in repository.task_changes.files]


def our_restarts_cost_nothing(history):
    for task in history.tasks.values():
        for attempt in task.attempts:
            if attempt.status != task_pb2.ATTEMPT_STATUS_FAILED:
                continue
            if attempt.failure_reason == task_pb2.FAILURE_REASON_AGENT_ERROR:
                deserved = "<fail>" in task.prompt
            else:
                deserved = any(_struck(history, fault, attempt) for fault in history.faults)
            if not deserved:
                yield (
                    f"attempt {task.id}.{attempt.number} failed at {attempt.end_time.ToJsonString()}, though "
                    f"nothing was done to {attempt.runtime_name}: {attempt.failure_message}"
                )


def _struck(history, fault, attempt):
    """A runtime that is back has one offline window in which to be heard."""
    return (
        attempt.runtime_name in fault.targets
        and fault.began < _latest(history, attempt.end_time)
        and _earliest(history, attempt.dispatch_time) < fault.ended + OFFLINE_AFTER
    )


def every_wait_and_failure_names_its_cause(history):
    queued = {task.id: task for _, task in history.sightings if task.status == task_pb2.TASK_STATUS_QUEUED}
    for task in queued.values():
        if not (task.wait_reason and task.wait_message):
            yield f"task {task.id} waited, and did not say why"
    for task in history.tasks.values():
        if task.status == task_pb2.TASK_STATUS_FAILED and not (task.failure_reason and task.failure_message):
            yield f"task {task.id} failed, and does not say why"
        for attempt in task.attempts:
            unnamed = attempt.status == task_pb2.ATTEMPT_STATUS_FAILED and not attempt.failure_reason
            cut_short = attempt.HasField("end_time") and attempt.status != task_pb2.ATTEMPT_STATUS_COMPLETED
            if unnamed or (cut_short and not attempt.failure_message):
                yield f"attempt {task.id}.{attempt.number} was cut short, and does not say why"
    for event in history.events:
        if (
            event.status == "ISSUE_STATUS_ERROR"
            and event.action == event_pb2.EVENT_ACTION_MOVED
            and not event.message
        ):
            yield f"issue {event.record_id} went into error, and did not say why"
    for name, log in history.service_logs.items():
        if traceback := find_traceback(log):
            yield f"{name} met an error that it did not expect:\n{traceback}"


CHECKERS = [
    nothing_accepted_is_lost,
    one_owner,
    work_follows_the_task,
    our_restarts_cost_nothing,
    every_wait_and_failure_names_its_cause,
]


def _name(run):
    return f"attempt {run.task_id}.{run.attempt}"


def _earliest(history, timestamp):
    """The earliest moment on the machine's clock at which the database's may have shown this."""
    return _shifted(history, timestamp, -CLOCK_STEP)


def _latest(history, timestamp):
    return _shifted(history, timestamp, CLOCK_STEP)


def _shifted(history, timestamp, doubt):
    seconds = timestamp.ToMicroseconds() / 1e6
    steps = (fault for fault in history.faults if fault.harm in (step_clock_ahead, step_clock_back))
    return seconds + doubt * any(f.began - CLOCK_STEP <= seconds <= f.ended + CLOCK_STEP for f in steps)


def _completed(task):
    """The attempt that completed it, if one did."""
    return next((a for a in task.attempts if a.status == task_pb2.ATTEMPT_STATUS_COMPLETED), None)


def _runs_by_line(history):
    """Each line's runs, in the order of their dispatch."""
    # The events give that order. Times would not, since the database's clock may step.
    dispatches = defaultdict(list)
    for position, event in enumerate(history.events):
        if (event.action, event.status) == (event_pb2.EVENT_ACTION_MOVED, "TASK_STATUS_DISPATCHED"):
            dispatches[event.record_id].append(position)
    lines = defaultdict(list)
    known = filter(history.attempt_of, history.runs)
    for run in sorted(known, key=lambda run: dispatches[run.task_id][run.attempt - 1]):
        lines[history.tasks[run.task_id].line_id].append(run)
    return lines
