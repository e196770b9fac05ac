"""Claims: the slot, the lane and the token that an attempt has for as long as its processes may run."""

from taskyard.core import access, times
from taskyard.core.errors import Unauthenticated
from taskyard.internal.v1.records_pb2 import Claim
from taskyard.task_store.access.callers import TokenIssuer, digest, new_secret
from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.db.kinds import folded
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue.tables import CLAIMS, TASKS
from taskyard.v1.common_pb2 import AttemptRef

_TOKEN_PREFIX = "ty_attempt_"


def claim_id(attempt: AttemptRef) -> str:
    """The ID of an attempt's claim."""
    return f"{attempt.task_id}.{attempt.number}"


def set_deadline(tx: Tx, claim: Claim, deadline: int) -> None:
    """Say when the attempt times out."""
    claim.deadline_time.CopyFrom(times.timestamp(deadline))
    tx[CLAIMS].save(claim)
    tx.wake_clock(deadline)


def drop(tx: Tx, claim: Claim) -> None:
    """Free an attempt's slot and lane, because its processes are gone or its lease has ended."""
    tx[CLAIMS].delete(claim)
    tx.news.topics.add(claim.attempt.task_id)
    tx.wake_dispatch()


def issue_token(tx: Tx, claim: Claim) -> str:
    """Make a secret with which the attempt's agent may call, until the attempt ends."""
    secret = new_secret(f"attempt_{claim.id}")
    claim.token_hashes.append(digest(secret))
    tx[CLAIMS].save(claim)
    return secret


class AttemptTokens(TokenIssuer):
    """Recognises the secrets that `issue_token` has made."""

    prefix = _TOKEN_PREFIX

    def caller(self, tx: Tx, secret: str) -> Caller:
        claim = tx[CLAIMS].get(folded(secret.removeprefix(_TOKEN_PREFIX).partition("_")[0]))
        if not (claim and claim.live and digest(secret) in claim.token_hashes):
            raise Unauthenticated("The token's attempt has ended, and the token with it.", "BAD_TOKEN")
        task = tx[TASKS][claim.attempt.task_id]  # A fallback speaks in the name of the task's own agent.
        return Caller(access.ATTEMPT, task.agent, claim.workspace_id, task.id)
