"""The rules for failures that belong to a machine and not to a task, such as a tool that is signed out."""

from taskyard.core import times
from taskyard.v1 import task_pb2
from taskyard.v1.agent_pb2 import Agent
from taskyard.v1.runtime_pb2 import Hold, Runtime

# The causes that lead to a hold, each with what it says of the tool.
CAUSES = {
    task_pb2.FAILURE_CAUSE_AUTH: "is not signed in",
    task_pb2.FAILURE_CAUSE_MISSING_TOOL: "cannot start",
    task_pb2.FAILURE_CAUSE_SANDBOX: "cannot be confined",
}
# A task fails at this attempt though it could move again. With a try each hour, that takes most of a day.
MOST_MOVES = 24

_START_SETTINGS = ("provider", "model", "command", "extra_args", "env", "secrets", "sandbox")


def pause(failures: int) -> int:
    """How long a runtime is left alone after so many failed tries in a row."""
    return times.backoff(times.MINUTE, failures, times.HOUR)


def hold_on(runtime: Runtime, agent: str) -> Hold | None:
    """The hold that keeps an agent off a runtime, if any."""
    return next((hold for hold in runtime.holds if hold.agent == agent), None)


def start_alike(one: Agent, other: Agent) -> bool:
    """Whether two agents' tools start and sign in the same way."""
    return all(getattr(one, field) == getattr(other, field) for field in _START_SETTINGS)


def summary(runtime: Runtime, hold: Hold) -> str:
    """What is wrong, and where, without a full stop."""
    return f"{hold.provider} {CAUSES.get(hold.cause, 'cannot work')} on runtime {runtime.name}"


def sentence(runtime: Runtime, hold: Hold) -> str:
    """What is wrong, where and for whom, in the tool's own words too."""
    return f"{summary(runtime, hold)}, for {hold.agent}: {hold.message}"


def cause_id(runtime: Runtime, hold: Hold) -> str:
    """The subject of a hold's inbox item, which the agents of one tool share."""
    return f"{runtime.id}/{hold.provider}/{hold.cause}"


def fault_id(runtime: Runtime) -> str:
    """The subject of the inbox item about a runtime's fault."""
    return f"{runtime.id}/fault"


def causes(runtime: Runtime) -> set[str]:
    """The subjects of the inbox items that are true of a runtime now. That of a quota is the runtime's ID."""
    found = {cause_id(runtime, hold) for hold in runtime.holds}
    if runtime.fault:
        found.add(fault_id(runtime))
    if any(hold.HasField("until_time") for hold in runtime.quota_holds):
        found.add(runtime.id)
    return found
