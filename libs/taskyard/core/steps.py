"""A started workflow's decisions: what is ready, and what a failure or a verdict leads to."""

from collections.abc import Iterable, Mapping, Sequence
from enum import Enum, auto

from taskyard.core import tasks, times
from taskyard.core.moves import Moves
from taskyard.v1 import step_pb2 as pb
from taskyard.v1 import task_pb2, workflow_pb2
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

MOVES = Moves(
    "step",
    pb.StepStatus.DESCRIPTOR,
    {
        PENDING: {RUNNING, RETRYING, FAILED, CANCELLED},
        RUNNING: {DONE, WAITING_REVIEW, PENDING, FAILED, CANCELLED},
        RETRYING: {DONE, WAITING_REVIEW, PENDING, FAILED, CANCELLED},
        WAITING_REVIEW: {REVIEWING, DONE, PENDING, CANCELLED},
        REVIEWING: {WAITING_REVIEW, DONE, PENDING, CANCELLED},
        DONE: {PENDING},  # only for a request for changes
        FAILED: {PENDING, CANCELLED},
        CANCELLED: {PENDING},
    },
)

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
    RETRY_STEP = auto()  # the step's own counter pays
    RETRY_ISSUE = auto()  # the step fails; the issue's counter may still recover it
    STOP = auto()  # the step fails, and only a person goes on


def after_failure(issue: Issue, step: pb.Step | None, reason: int) -> AfterFailure:
    """What follows when the task of a step fails or, without a step, that of the final merge."""
    if issue.autopilot_run_id or reason in _NEED_A_PERSON:
        return AfterFailure.STOP
    if step and reason not in tasks.LOST and step.retry_count < step.max_retries:
        return AfterFailure.RETRY_STEP
    return AfterFailure.RETRY_ISSUE


def step_backoff(step: pb.Step, first: int) -> int:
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


def after_verdict(step: pb.Step) -> pb.StepStatus.ValueType:
    """Where its verdict takes a step in review. No verdict on the current commit is no approval."""
    if not step.HasField("verdict") or step.verdict.commit != step.commit:
        return WAITING_REVIEW
    return DONE if step.verdict.decision == pb.DECISION_APPROVE else PENDING
