"""Applies a runtime's reports. Any of them may come twice.

Only the live attempt decides an outcome. An ended one may still add its logs, usage, session and files.
"""

from taskyard.core import endings, limits, times
from taskyard.core import tasks as rules
from taskyard.core.endings import Ending
from taskyard.core.holds import CAUSES as MACHINE_CAUSES
from taskyard.core.messages import needs_another_turn
from taskyard.core.text import shorten
from taskyard.internal.v1.records_pb2 import Presence, WorkLine
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue import claims
from taskyard.task_store.queue.claims import claim_id
from taskyard.task_store.queue.facts import CheckRan, SessionKnown
from taskyard.task_store.queue.runtimes import holds, quota
from taskyard.task_store.queue.sources import source_of
from taskyard.task_store.queue.tables import CLAIMS, LINES, RUNTIMES, TASKS
from taskyard.task_store.queue.tasks import checkpoints, lifecycle, logs, messages, outcomes, spending
from taskyard.task_store.queue.tasks.queries import attempt_on
from taskyard.v1 import runtime_stream_pb2 as pb
from taskyard.v1 import task_pb2
from taskyard.v1.common_pb2 import AttemptRef, Usage
from taskyard.v1.task_pb2 import Attempt, Task
from taskyard.v1.work_pb2 import CheckResult

_SESSION_ID_BYTES = 1024
_CHECK_FAILED = task_pb2.FAILURE_REASON_CHECK_FAILED
_REPORTED_REASONS = (task_pb2.FAILURE_REASON_TIMEOUT, task_pb2.FAILURE_REASON_RUNTIME_RECOVERY)


def apply(tx: Tx, present: Presence, report: pb.Report) -> None:
    """Apply one report, unless it is about an attempt that this runtime did not have or that has exited."""
    news = report.WhichOneof("news")
    if news == "log":  # Logs are by far the most frequent, so the claim vouches for them and no task is read.
        claim = tx[CLAIMS].get(claim_id(report.attempt))
        if claim and claim.runtime_id == present.id:
            return logs.append(tx, present.workspace_id, report)
    found = attempt_on(tx, present.workspace_id, present.id, report.attempt)
    if not found or found[1].HasField("exit_time"):
        return None
    task, attempt = found
    match news:
        case "log":
            logs.append(tx, present.workspace_id, report)
        case "started":
            _started(tx, task, attempt)
        case "session":
            _session(tx, task, attempt, report.session)
        case "usage":
            _usage(tx, task, attempt, report.usage)
        case "unsaved":
            _unsaved(tx, task, attempt, report.unsaved.message)
        case "receipt":
            messages.note_receipt(tx, task, attempt, report.receipt)
        case "saved":
            attempt.saved_time.CopyFrom(report.saved.request_time)
            tx[TASKS].updated(task, "Its stored files are up to date.")
        case "finished":
            _finished(tx, task, attempt, report.finished)
    return None


def _line_if_latest(tx: Tx, task: Task, attempt: Attempt) -> WorkLine | None:
    """The task's line of work, already marked as changed, unless a later attempt has taken it over."""
    line = lifecycle.line_of(tx, task)
    if (line.latest.task_id, line.latest.number) != (task.id, attempt.number):
        return None
    tx[LINES].save(line)
    return line


def _started(tx: Tx, task: Task, attempt: Attempt) -> None:
    if attempt.HasField("start_time"):
        return
    attempt.start_time.CopyFrom(times.timestamp(tx.stamp()))
    tx[TASKS].save(task)
    if line := _line_if_latest(tx, task, attempt):
        if line.runtime_id != attempt.runtime_id:
            line.unsaved_message = task.unsaved_message = ""
        line.runtime_id, line.saved = attempt.runtime_id, False
    if lifecycle.is_live(attempt):
        claim = tx[CLAIMS][claim_id(lifecycle.latest_ref(task))]
        claim.started = True
        claims.set_deadline(tx, claim, tx.now + times.micros(claim.run_timeout))
        outcomes.start(tx, task)
        messages.attempt_started(tx, task, attempt)


def _session(tx: Tx, task: Task, attempt: Attempt, session: pb.Session) -> None:
    session_id = shorten(session.session_id, _SESSION_ID_BYTES)
    if not session_id or (attempt.session_id, attempt.resumed) == (session_id, session.resumed):
        return
    attempt.session_id, attempt.resumed = session_id, session.resumed
    if attempt.number == len(task.attempts):
        task.session_id = session_id
        tx.announce(SessionKnown(task))
    if line := _line_if_latest(tx, task, attempt):
        line.session_id, line.provider, line.session_notice = session_id, attempt.provider, ""
    tx[TASKS].updated(task, "The session is known.")


def _usage(tx: Tx, task: Task, attempt: Attempt, usage: Usage) -> None:
    if spending.book_usage(tx, task, attempt, usage):
        holds.note_success(tx, task, attempt)
        _enforce_caps(tx, task)


def _enforce_caps(tx: Tx, spender: Task) -> None:
    """Stop every run under a cap that has been reached, not just the one that reached it."""
    if not spending.reached_cap(tx, spender):
        return
    for claim in tx[CLAIMS].of_workspace(spender.workspace_id):
        task = tx[TASKS].get(claim.attempt.task_id)
        if task and claim.live and (why := spending.reached_cap(tx, task)):
            outcomes.fail(tx, task, task_pb2.FAILURE_REASON_BUDGET, why)


def _unsaved(tx: Tx, task: Task, attempt: Attempt, message: str) -> None:
    if line := _line_if_latest(tx, task, attempt):
        why = shorten(message, limits.FAILURE_MESSAGE_BYTES) or "Its files cannot be stored."
        line.runtime_id, line.unsaved_message, task.unsaved_message = attempt.runtime_id, why, why
        tx[TASKS].updated(task, why)


def _finished(tx: Tx, task: Task, attempt: Attempt, finished: pb.Finished) -> None:
    attempt.exit_time.CopyFrom(times.timestamp(tx.stamp()))
    if claim := tx[CLAIMS].get(claim_id(AttemptRef(task_id=task.id, number=attempt.number))):
        claims.drop(tx, claim)
    _session(tx, task, attempt, finished.session)
    spent = spending.book_usage(tx, task, attempt, finished.usage)
    if finished.HasField("work") and finished.work.ByteSize() <= limits.WORK_BYTES:
        checkpoints.record_work(tx, task, attempt, finished.work)
    line = _line_if_latest(tx, task, attempt)
    if line and finished.work.checkpoint_id:
        line.saved = True
    if lifecycle.is_live(attempt):
        _decide(tx, task, attempt, finished)
    elif line and line.awaits_late_result and _counts_late(tx, task, finished):
        _complete(tx, task, finished)
    else:
        tx[TASKS].updated(task, "The attempt's processes have ended.")
    if line and attempt.status == task_pb2.ATTEMPT_STATUS_COMPLETED:
        line.awaits_late_result = False
    if spent:
        _enforce_caps(tx, task)


def _passes_check(tx: Tx, task: Task, finished: pb.Finished) -> bool:
    if not source_of(tx, task).terms(tx, task).check:
        return True
    return finished.check.passed and finished.check.commit == task.work.commit


def _counts_late(tx: Tx, task: Task, finished: pb.Finished) -> bool:
    succeeded = finished.outcome == pb.OUTCOME_COMPLETED and _passes_check(tx, task, finished)
    return succeeded and task.status in (rules.QUEUED, rules.FAILED) and not _has_more_to_read(task)


def _has_more_to_read(task: Task) -> bool:
    return task.status in rules.OPEN and needs_another_turn(task)


def _note_check(tx: Tx, task: Task, finished: pb.Finished) -> None:
    if finished.HasField("check"):
        result = CheckResult()
        result.CopyFrom(finished.check)
        result.output = shorten(result.output, limits.CHECK_OUTPUT_BYTES)
        task.check_result.CopyFrom(result)
        tx.announce(CheckRan(task, result))


def _complete(tx: Tx, task: Task, finished: pb.Finished) -> None:
    _note_check(tx, task, finished)
    quota.note_success(tx, task.attempts[-1])
    holds.note_success(tx, task, task.attempts[-1])
    if _has_more_to_read(task):
        task.output = shorten(finished.output, limits.OUTPUT_BYTES)
        outcomes.release(tx, task, "It goes on, for a message that came too late for this run.")
    else:
        outcomes.complete(tx, task, shorten(finished.output, limits.OUTPUT_BYTES))


def _check_failed(tx: Tx, task: Task, finished: pb.Finished) -> None:
    """Send a task back to its agent while it has fixes left. One that asked a question is not judged yet."""
    source = source_of(tx, task)
    if source.has_asked(tx, task):
        _complete(tx, task, finished)
        return
    _note_check(tx, task, finished)
    task.output = shorten(finished.output, limits.OUTPUT_BYTES)
    if cap := spending.reached_cap(tx, task):
        outcomes.fail(tx, task, task_pb2.FAILURE_REASON_BUDGET, cap)
        return
    why = finished.message or "The check did not pass on the final commit."
    fixes_left = rules.failed_checks(task) < source.terms(tx, task).max_fixes
    outcomes.fail(tx, task, _CHECK_FAILED, why, requeue=fixes_left)


def _decide(tx: Tx, task: Task, attempt: Attempt, finished: pb.Finished) -> None:
    cap = spending.reached_cap(tx, task) if finished.outcome == pb.OUTCOME_FAILED else ""
    passed, draining = _passes_check(tx, task, finished), tx[RUNTIMES][attempt.runtime_id].draining
    handed_back = finished.message or f"Runtime {attempt.runtime_name} handed it back."
    match endings.of(finished, passed=passed, capped=bool(cap), draining=draining):
        case Ending.COMPLETED:
            _complete(tx, task, finished)
        case Ending.CHECK_FAILED:
            _check_failed(tx, task, finished)
        case Ending.CAPPED:
            outcomes.fail(tx, task, task_pb2.FAILURE_REASON_BUDGET, cap)
        case Ending.RELEASED:
            outcomes.release(tx, task, handed_back)
        case Ending.DECLINED:
            outcomes.decline(tx, task, handed_back)
        case Ending.ABANDONED:
            why = finished.message or "The runtime stopped it."
            outcomes.fail(tx, task, task_pb2.FAILURE_REASON_RUNTIME_RECOVERY, why)
        case Ending.FAILED:
            _failed(tx, task, attempt, finished)


def _failed(tx: Tx, task: Task, attempt: Attempt, finished: pb.Finished) -> None:
    """Fail a task, unless it waits for its quota, or the fault is the machine's and another may do better."""
    why, cause = finished.message, finished.failure_cause
    if cause == task_pb2.FAILURE_CAUSE_QUOTA and quota.note_failure(tx, task, finished):
        outcomes.release(tx, task, f"{rules.runner(task)} is out of quota: {why}")
    elif cause in MACHINE_CAUSES and holds.note_failure(tx, task, finished):
        outcomes.release(tx, task, f"Runtime {attempt.runtime_name} could not begin it: {why}")
    else:
        task.output = shorten(finished.output, limits.OUTPUT_BYTES)
        reason = finished.failure_reason
        reason = reason if reason in _REPORTED_REASONS else task_pb2.FAILURE_REASON_AGENT_ERROR
        outcomes.fail(tx, task, reason, why or "The tool failed and did not say why.", cause)
