"""The gates after a step's task: its agent's questions, and its review by an agent or a person."""

from taskyard.core import prompts, tasks
from taskyard.core import steps as rules
from taskyard.core.remedies import Remedy
from taskyard.core.steps import Event
from taskyard.task_store.access import agents
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.issues import owners
from taskyard.task_store.issues.tables import ISSUES
from taskyard.task_store.issues.work import IssueThread
from taskyard.task_store.queue.tables import TASKS
from taskyard.task_store.queue.tasks import lifecycle
from taskyard.task_store.threads import inbox, questions, waking
from taskyard.task_store.threads.facts import QuestionAnswered, QuestionDeleted
from taskyard.task_store.workflows import flow
from taskyard.task_store.workflows.tables import STEPS
from taskyard.v1 import task_pb2, workflow_pb2
from taskyard.v1.comment_pb2 import COMMENT_KIND_NOTE
from taskyard.v1.issue_pb2 import Issue
from taskyard.v1.step_pb2 import Step
from taskyard.v1.task_pb2 import Task

_CAUSES = {Event.ASK: "Its agent has asked a question.", Event.ANSWER: "Its agent's question was answered."}


def pass_gates(tx: Tx, issue: Issue, step: Step) -> None:
    """Take a step whose task has completed, and passed its check, as far as it may go."""
    event = rules.after_success(step, questions.asked_by(tx, step.task_id))
    flow.move(tx, step, event, _CAUSES.get(event, ""))
    if event is not Event.AWAIT_REVIEW:
        return
    if rules.reviewer(step) == workflow_pb2.REVIEWER_AGENT:
        ask_agent(tx, issue, step)
    else:
        rejected = f"It has been rejected {step.review_count} times, so a person decides."
        _ask_person(tx, issue, step, rejected if step.review.agent else tx[TASKS][step.task_id].output)


def ask_agent(tx: Tx, issue: Issue, step: Step, *, fresh: bool = False) -> None:
    """Queue the task of a step's reviewing agent, or ask a person if that agent no longer exists."""
    if agent := agents.CATALOG.named(tx, issue.workspace_id, step.review.agent):
        task = flow.task_for(
            issue, step, agent.name, task_pb2.TASK_SOURCE_REVIEW, prompts.review_prompt(issue, step)
        )
        step.review_task_id = lifecycle.queue(tx, task, new_line=fresh).id
        step.ClearField("verdict")
        tx[STEPS].updated(step)
    else:
        _ask_person(tx, issue, step, f"Its reviewer {step.review.agent} no longer exists.")


def _ask_person(tx: Tx, issue: Issue, step: Step, message: str) -> None:
    title = f"Step {step.node} of issue {issue.number} waits for your review"
    people = owners.asked_to_review(tx, issue, step.review.people, step.review.exclude_author)
    inbox.tell(
        tx,
        inbox.REVIEW,
        issue,
        subject_id=step.id,
        title=title,
        message=message,
        people=people,
        remedy=Remedy.APPROVE_STEP,
        node=step.node,
    )


def question_settled(tx: Tx, fact: QuestionAnswered | QuestionDeleted) -> None:
    """Run a step's agent or its reviewer again, once none of its questions is open."""
    asker, step = fact.asker, tx[STEPS].get(fact.asker.step_id)
    if not step or step.status != rules.WAITING_REVIEW or questions.is_waited_for(tx, asker.id):
        return
    issue = tx[ISSUES][step.issue_id]
    if step.task_id == asker.id:
        flow.move(tx, step, Event.ANSWER, _CAUSES[Event.ANSWER])
        flow.advance(tx, issue)
    elif asker.source == task_pb2.TASK_SOURCE_REVIEW and not step.review_task_id:
        ask_agent(tx, issue, step)


def review_ended(tx: Tx, issue: Issue, step: Step, task: Task) -> None:
    """Act on the verdict of a reviewing agent whose task has ended. Without one, ask a person."""
    if step.review_task_id != task.id:
        return
    step.ClearField("review_task_id")
    if task.status == tasks.CANCELLED:
        step.ClearField("verdict")
    tx[STEPS].updated(step)
    act_on_verdict(tx, issue, step)
    if step.status != rules.WAITING_REVIEW or questions.is_waited_for(tx, task.id):
        return
    if task.status == tasks.COMPLETED and questions.asked_by(tx, task.id):
        ask_agent(tx, issue, step)  # It was answered while it ran, and has yet to read the answer.
    else:
        _ask_person(
            tx, issue, step, f"Its reviewer {task.agent} gave no verdict. {task.failure_message}".strip()
        )


def act_on_verdict(tx: Tx, issue: Issue, step: Step) -> None:
    """Finish a step that was approved, and send one that was rejected back, noting why in the thread."""
    event = rules.after_verdict(step)
    if event is Event.REJECT:
        step.review_count += 1
        step.feedback = step.verdict.reasons
        note = f"Sent step {step.node} back:\n\n{step.feedback}"
        waking.store(tx, IssueThread(issue), step.verdict.author, note, COMMENT_KIND_NOTE)
    flow.move(tx, step, event, step.feedback)
