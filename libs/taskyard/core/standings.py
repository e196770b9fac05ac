"""Standings: the one sentence that says what a piece of work waits for, since when, and who acts next."""

from google.protobuf.timestamp_pb2 import Timestamp

from taskyard.v1 import common_pb2
from taskyard.v1.common_pb2 import Action, Standing

PERSON = common_pb2.NEXT_ACTOR_PERSON
AGENT = common_pb2.NEXT_ACTOR_AGENT
TASKYARD = common_pb2.NEXT_ACTOR_TASKYARD

NEXT_UP = {PERSON: "you", AGENT: "the agent", TASKYARD: "Taskyard"}


def of(
    next_actor: common_pb2.NextActor.ValueType, message: str, since: Timestamp, action: Action | None = None
) -> Standing:
    """Put a standing together."""
    return Standing(message=message, since_time=since, next_actor=next_actor, action=action)


def prefixed(words: str, standing: Standing) -> Standing:
    """A copy of a standing, with words in front of its message."""
    copy = Standing()
    copy.CopyFrom(standing)
    copy.message = f"{words} {standing.message}"
    return copy
