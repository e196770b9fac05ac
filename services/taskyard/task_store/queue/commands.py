"""The commands on their way to an attempt, which are kept on its claim.

They are numbered from 1, and a runtime obeys them in that order. Each heartbeat acknowledges the last one
that it has obeyed, and those that follow are sent again. So a broken stream loses none and repeats none.
"""

from taskyard.core import capabilities
from taskyard.internal.v1.records_pb2 import Claim
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue.claims import claim_id
from taskyard.task_store.queue.tables import CLAIMS, PRESENCES
from taskyard.v1.common_pb2 import AttemptRef
from taskyard.v1.runtime_stream_pb2 import AttachResponse, Command
from taskyard.v1.task_pb2 import Task


def give(tx: Tx, task: Task, command: Command) -> bool:
    """Send a command to the task's latest attempt. False if that is gone, or its runtime cannot obey."""
    claim = tx[CLAIMS].get(claim_id(AttemptRef(task_id=task.id, number=len(task.attempts))))
    if not (claim and _is_understood(tx, claim, command)):
        return False
    claim.last_command += 1
    claim.commands.add(attempt=claim.attempt, number=claim.last_command).MergeFrom(command)
    tx[CLAIMS].save(claim)
    tx.wake_dispatch()
    return True


def take_unsent(tx: Tx, claim: Claim) -> list[AttachResponse]:
    """The commands that must go down the runtime's stream now. They count as sent from here on."""
    unsent = [each for each in claim.commands if each.number > claim.last_sent_command]
    claim.last_sent_command = claim.last_command
    tx[CLAIMS].save(claim)
    # The runtime may have come back as an older release since a command was given.
    return [AttachResponse(command=each) for each in unsent if _is_understood(tx, claim, each)]


def acknowledge(tx: Tx, claim: Claim, last_obeyed: int) -> list[AttachResponse]:
    """Forget the commands that the runtime has obeyed, and return the others to be sent again."""
    while claim.commands and claim.commands[0].number <= last_obeyed:
        del claim.commands[0]
    claim.last_sent_command = 0
    return take_unsent(tx, claim)


def _is_understood(tx: Tx, claim: Claim, command: Command) -> bool:
    return capabilities.for_command(command).issubset(tx[PRESENCES][claim.runtime_id].capabilities)
