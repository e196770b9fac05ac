"""A started workflow's decisions: what is ready, and what a failure or a verdict leads to."""

from collections.abc import Iterable, Mapping, Sequence
from enum import Enum, auto

from taskyard.core import moves, tasks, times
from taskyard.core.errors import FailedPrecondition
from taskyard.v1 import step_pb2 as pb
from taskyard.v1 import task_pb2, workflow_pb2
from taskyard.v1.comment_pb2 import Comment
from taskyard.v1.issue_pb2 import Issue

PENDING = pb.STEP_STATUS_PENDING
RUNNING = pb.STEP_STATUS_RUNNING
RETRYING = pb.STEP_STATUS_RETRYING
WAITING_REVIEW = pb.STEP_STATUS_WAITING_REVIEW
REVIEWING = pb.STEP_STATUS_REVIEWING
DONE = pb.STEP_STATUS_DONE
FAILED = pb.STEP_STATUS_FAILED
CANCELLED = pb.STEP_STATUS_CANCELLED

WORKING = (RUNNING, RETRYING)
IN_REVIEW = (WAITING_REVIEW, REVIEWING)
STOPPED = (FAILED, CANCELLED)


class Event(Enum):
    """What can happen to a step. Each value completes the sentence "The step is ..., so it cannot ..."."""

    START = "start"
    START_AGAIN = "start again"
    PASS = "pass"
    ASK = "wait for an answer"
    ANSWER = "take an answer"
    AWAIT_REVIEW = "wait for a review"
    BEGIN_REVIEW = "be given to a reviewer"
    APPROVE = "be approved"
    REJECT = "be rejected"
    BACK_OFF = "wait for a retry"
    FAIL = "fail"
    RETRY = "be retried"
    SEND_BACK = "be sent back"
    CANCEL = "become cancelled"


_UNFINISHED = (PENDING, *WORKING, *IN_REVIEW)
_RULES = {
    Event.START: ((PENDING,), RUNNING),
    Event.START_AGAIN: ((PENDING,), RETRYING),
    Event.PASS: (WORKING, DONE),
    Event.ASK: (WORKING, WAITING_REVIEW),
    Event.ANSWER: ((*WORKING, WAITING_REVIEW), PENDING),
    Event.AWAIT_REVIEW: ((*WORKING, *IN_REVIEW), WAITING_REVIEW),
    Event.BEGIN_REVIEW: ((WAITING_REVIEW,), REVIEWING),
    Event.APPROVE: (IN_REVIEW, DONE),
    Event.REJECT: (IN_REVIEW, PENDING),
    Event.BACK_OFF: (WORKING, PENDING),
    Event.FAIL: ((PENDING, *WORKING), FAILED),
    Event.RETRY: ((*_UNFINISHED, *STOPPED), PENDING),
    Event.SEND_BACK: ((*_UNFINISHED, *STOPPED, DONE), PENDING),
    Event.CANCEL: ((*_UNFINISHED, FAILED), CANCELLED),
}
# The status that an event leads to from each status. A pair that is missing is refused.
NEXT = {(before, event): after for event, (statuses, after) in _RULES.items() for before in statuses}
# After these events, nothing waits for the answers to the questions of the step's agent or its reviewer.
ENDS_QUESTIONS = (Event.APPROVE, Event.REJECT, Event.FAIL, Event.RETRY, Event.SEND_BACK, Event.CANCEL)


def refusal(step: pb.Step, action: str) -> FailedPrecondition:
    """The error for an action that the step's status does not allow."""
    return moves.refusal("step", pb.StepStatus.DESCRIPTOR, step.status, action)


def next_status(step: pb.Step, event: Event) -> pb.StepStatus.ValueType:
    """The status that an event gives a step. An event that cannot happen to it now is refused."""
    if (step.status, event) not in NEXT:
        raise refusal(step, event.value)
    return NEXT[step.status, event]


DEFAULT_MAX_RETRIES = 3
DEFAULT_MAX_REVIEWS = 3
_NEED_A_PERSON = (task_pb2.FAILURE_REASON_BUDGET, task_pb2.FAILURE_REASON_DECLINED)
_LONGEST_BACKOFF = 10 * times.MINUTE


def plan(workflow: workflow_pb2.Workflow) -> list[pb.Step]:
    """One pending step for each node of a valid workflow."""
    steps = {
        node.id: pb.Step(
            node=node.id,
            position=position,
            status=PENDING,
            agent=node.agent,
            prompt=node.prompt,
            needs=node.needs,
            waiting_for=node.needs,
            check=node.check,
            review=node.review if node.HasField("review") else None,
            timeout=node.timeout if node.HasField("timeout") else None,
            max_retries=node.max_retries if node.HasField("max_retries") else DEFAULT_MAX_RETRIES,
        )
        for position, node in enumerate(workflow.nodes)
    }
    for step in steps.values():
        for need in step.needs:
            steps[need].needed_by.append(step.node)
    return list(steps.values())


def is_ready(step: pb.Step) -> bool:
    """Whether a step waits for nothing but a free place."""
    return step.status == PENDING and not step.waiting_for and not step.HasField("retry_time")


def free_places(issue: Issue, under_way: Iterable[pb.Step]) -> int:
    """How many more steps may start. One that waits for a person takes no place."""
    return max(
        issue.plan.max_parallel - sum(s.status in WORKING or bool(s.review_task_id) for s in under_way), 0
    )


def downstream(steps: Mapping[str, pb.Step], nodes: Sequence[str]) -> set[str]:
    """The nodes named, and all that depend on them."""
    found, frontier = set(nodes), list(nodes)
    while frontier:
        fresh = set(steps[frontier.pop()].needed_by) - found
        found |= fresh
        frontier += fresh
    return found


class AfterFailure(Enum):
    """What follows the failure of a workflow's task."""

    RETRY_STEP = auto()  # The step runs again, at the cost of one of its own retries.
    RETRY_ISSUE = auto()  # The step fails, and one of the issue's retries may still run it again.
    STOP = auto()  # The step fails, and only a person can run it again.


def after_failure(issue: Issue, step: pb.Step | None, reason: int) -> AfterFailure:
    """What follows when the task of a step fails or, without a step, that of the final merge."""
    if issue.autopilot_run_id or reason in _NEED_A_PERSON:
        return AfterFailure.STOP
    if step and reason not in tasks.LOST and step.retry_count < step.max_retries:
        return AfterFailure.RETRY_STEP
    return AfterFailure.RETRY_ISSUE


def step_backoff(step: pb.Step, first: int) -> int:
    """The pause before a step's next retry."""
    return times.backoff(first, step.retry_count, _LONGEST_BACKOFF)


def issue_backoff(issue: Issue, first: int) -> int | None:
    """The pause before an issue in error is retried; None if its retries are used up."""
    if issue.retry_count >= (issue.max_retries if issue.HasField("max_retries") else DEFAULT_MAX_RETRIES):
        return None
    return times.backoff(first, issue.retry_count, _LONGEST_BACKOFF) if issue.retry_count else 0


def reviewer(step: pb.Step) -> int:
    """Who must approve a step whose task has completed; unspecified if nobody."""
    rounds_left = step.review_count < (step.review.max_reviews or DEFAULT_MAX_REVIEWS)
    if step.review.by == workflow_pb2.REVIEWER_AGENT and not rounds_left:
        return workflow_pb2.REVIEWER_PERSON
    return step.review.by


def after_success(step: pb.Step, questions: Sequence[Comment]) -> Event:
    """What follows when a step's task completes, given the questions that the task asked."""
    if any(question.awaits_answer for question in questions):
        return Event.ASK
    if questions:  # They were answered while the task ran, so its agent has yet to read the answers.
        return Event.ANSWER
    return Event.AWAIT_REVIEW if reviewer(step) else Event.PASS


def after_verdict(step: pb.Step) -> Event:
    """What its verdict means for a step in review. No verdict on the current commit is no approval."""
    if not step.HasField("verdict") or step.verdict.commit != step.commit:
        return Event.AWAIT_REVIEW
    return Event.APPROVE if step.verdict.decision == pb.DECISION_APPROVE else Event.REJECT
