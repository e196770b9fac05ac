"""The rules for an issue that a person holds, and for one that several agents try."""

from taskyard.core import standings, times
from taskyard.core.errors import FailedPrecondition
from taskyard.core.issues import awaits_pick
from taskyard.core.placement import Wait
from taskyard.core.remedies import Remedy
from taskyard.v1.common_pb2 import Author, Standing
from taskyard.v1.issue_pb2 import Issue
from taskyard.v1.task_pb2 import WAIT_REASON_TAKEN_OVER

MOST_TRIES = 10


def refuse_unless_picked(issue: Issue) -> None:
    """Refuse what needs one result, while the issue still has several tries."""
    if awaits_pick(issue):
        command = Remedy.PICK_TRY.command(issue=issue.number)
        raise FailedPrecondition(
            f"Issue {issue.number} has several tries; keep one first, with `{command}`.", "NOT_PICKED"
        )


def is_holder(issue: Issue, who: Author) -> bool:
    """Whether this is who holds the issue. A token that is nobody's is known by its name."""
    holder = issue.takeover.holder
    return issue.HasField("takeover") and (holder.person, holder.name) == (who.person, who.name)


def who_and_where(issue: Issue) -> str:
    """The holder of an issue and their clone, for the middle of a sentence."""
    takeover = issue.takeover
    return f"{takeover.holder.name}, in {takeover.clone}" if takeover.clone else takeover.holder.name


def refuse_if_held(issue: Issue) -> None:
    """Refuse to change the course of an issue that somebody has taken over."""
    if issue.HasField("takeover"):
        command = Remedy.HAND_BACK.command(issue=issue.number)
        raise FailedPrecondition(
            f"Issue {issue.number} is held by {who_and_where(issue)}; `{command}` must return it first.",
            "TAKEN_OVER",
        )


def wait(issue: Issue) -> Wait:
    """What the tasks of a held issue wait for. Its holder knows, so the inbox is not told."""
    return Wait(
        WAIT_REASON_TAKEN_OVER,
        f"It is held by {who_and_where(issue)}.",
        since=times.micros(issue.takeover.time),
        needs_person=True,
        action=Remedy.HAND_BACK.action(issue=issue.number),
        told=True,
    )


def standing(issue: Issue) -> Standing:
    """The standing of a held issue."""
    held = wait(issue)
    return standings.of(standings.PERSON, held.message, issue.takeover.time, held.action)
