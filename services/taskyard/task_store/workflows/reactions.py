"""What the start or the end of a workflow's task means for its step and its issue."""

from taskyard.core import issues, tasks, times
from taskyard.core import steps as rules
from taskyard.core.steps import AfterFailure, Event
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.issues import status
from taskyard.task_store.issues.tables import ISSUES
from taskyard.task_store.queue.facts import CheckRan, SessionKnown, TaskEnded, TaskStarted
from taskyard.task_store.queue.tasks import outcomes
from taskyard.task_store.threads import questions
from taskyard.task_store.workflows import flow, reviews, rework
from taskyard.task_store.workflows.tables import STEPS
from taskyard.v1 import task_pb2
from taskyard.v1.issue_pb2 import Issue
from taskyard.v1.step_pb2 import Step
from taskyard.v1.task_pb2 import Task


def session_known(tx: Tx, fact: SessionKnown) -> None:
    """Show the session of a step's own task on the step."""
    step = tx[STEPS].get(fact.task.step_id)
    if step and step.task_id == fact.task.id:
        step.session_id = fact.task.session_id
        tx[STEPS].updated(step)


def check_ran(tx: Tx, fact: CheckRan) -> None:
    """Keep the result of a step's check."""
    if fact.task.source == task_pb2.TASK_SOURCE_STEP:
        step = tx[STEPS][fact.task.step_id]
        step.check_result.CopyFrom(fact.result)
        tx[STEPS].save(step)


def task_started(tx: Tx, fact: TaskStarted) -> None:
    """Show a step as under review when its reviewing agent starts."""
    task, step = fact.task, tx[STEPS].get(fact.task.step_id)
    if step and step.review_task_id == task.id and step.status == rules.WAITING_REVIEW:
        flow.move(tx, step, Event.BEGIN_REVIEW)


def task_ended(tx: Tx, fact: TaskEnded) -> None:
    """Move the step of a task that has ended, and start what has become ready."""
    if (task := fact.task).source not in tasks.WORKFLOW_SOURCES:
        return
    issue = tx[ISSUES][task.issue_id]
    if task.source == task_pb2.TASK_SOURCE_MERGE:
        _merge_ended(tx, issue, task)
        return
    step = tx[STEPS][task.step_id]
    if task.source == task_pb2.TASK_SOURCE_REVIEW:
        reviews.review_ended(tx, issue, step, task)
    elif task.status == tasks.COMPLETED:
        _step_completed(tx, issue, step, task)
    elif task.status == tasks.FAILED:
        _step_failed(tx, issue, step, task)
    else:
        rework.cancel_step(tx, issue, step, task.failure_message)
    flow.advance(tx, issue)


def _step_completed(tx: Tx, issue: Issue, step: Step, task: Task) -> None:
    if step.awaits_answer and step.task_id == task.id:
        return  # Its lost attempt has succeeded late, but the step runs again with the answer in any case.
    if step.task_id != task.id or step.status not in rules.WORKING:
        _take_late_success(tx, issue, step, task)
    step.commit, step.session_id = task.work.commit, task.session_id
    step.error_message = step.feedback = ""
    if issues.adds_to_start(task.work):
        issue.work.CopyFrom(task.work)
        tx[ISSUES].save(issue)
    reviews.pass_gates(tx, issue, step)


def _take_late_success(tx: Tx, issue: Issue, step: Step, task: Task) -> None:
    """Undo what followed from giving the task up. Its successor, if there is one, has not been dispatched."""
    flow.stop_tasks(tx, step, "The run that was given up as lost has succeeded after all.")
    step.task_id = task.id
    if step.status == rules.FAILED:
        flow.move(tx, step, Event.RETRY)
    if step.status == rules.PENDING:
        flow.move(tx, step, Event.START_AGAIN)
    if issue.status == issues.ERROR and not flow.steps_in(tx, issue, *rules.STOPPED):
        status.move(tx, issue, issues.IN_PROGRESS)


def _step_failed(tx: Tx, issue: Issue, step: Step, task: Task) -> None:
    follows = rules.after_failure(issue, step, task.failure_reason)
    if follows is not AfterFailure.STOP and questions.is_waited_for(tx, task.id):
        reviews.pass_gates(tx, issue, step)  # A retry could get no further without the answer.
        return
    step.error_message = task.failure_message
    if follows is AfterFailure.RETRY_STEP:
        step.retry_count += 1
        due = tx.now + rules.step_backoff(step, outcomes.retry_backoff(tx, task))
        step.retry_time.CopyFrom(times.timestamp(due))
        tx.wake_clock(due)
        flow.move(tx, step, Event.BACK_OFF, step.error_message)
    else:
        flow.move(tx, step, Event.FAIL, step.error_message)
        flow.fail(
            tx,
            issue,
            f"Step {step.node} failed: {step.error_message}",
            follows,
            outcomes.retry_backoff(tx, task),
        )


def _merge_ended(tx: Tx, issue: Issue, task: Task) -> None:
    questions.close(tx, questions.asked_by(tx, task.id))
    if issue.plan.merge_task_id != task.id:
        return
    if task.status == tasks.COMPLETED:
        flow.finish(tx, issue, task)
        return
    issue.plan.ClearField("merge_task_id")
    why = f"The last steps were not merged: {task.failure_message}"
    if task.status == tasks.CANCELLED:
        flow.stop(tx, issue, why, tell=False)
    else:
        flow.fail(
            tx,
            issue,
            why,
            rules.after_failure(issue, None, task.failure_reason),
            outcomes.retry_backoff(tx, task),
        )
