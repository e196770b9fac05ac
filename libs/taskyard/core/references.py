"""Which other records a workflow or an autopilot names."""

from taskyard.v1.autopilot_pb2 import Autopilot
from taskyard.v1.workflow_pb2 import Workflow


def named_by(record: Workflow | Autopilot) -> list[tuple[str, str]]:
    """The noun and the name of each, once."""
    if isinstance(record, Workflow):
        named = [("agent", name) for node in record.nodes for name in (node.agent, node.review.agent)]
        gates = (record.approvers, *(node.review.people for node in record.nodes))
        named += [("person", name) for names in gates for name in names]
    else:
        named = [("agent", record.agent), ("workflow", record.workflow)]
        named += [("repository", ref.name) for ref in record.repositories if not ref.url]
    return [(noun, name) for noun, name in dict.fromkeys(named) if name]


def known_missing(record: Workflow | Autopilot, noun: str) -> list[str]:
    """The names of this kind that the record's `missing` declares to be gone."""
    return [name for kind, _, name in (entry.partition(" ") for entry in record.missing) if kind == noun]
