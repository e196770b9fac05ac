"""What makes a workflow valid."""

import graphlib
from collections.abc import Iterator, Mapping

from taskyard.core import limits, names, times
from taskyard.core.text import headline
from taskyard.v1 import workflow_pb2 as pb
from taskyard.v1.workflow_pb2 import Node, Workflow

MAX_RETRIES = 100
MAX_EDGES = 20 * limits.WORKFLOW_NODES


def normalise(workflow: Workflow, agents: Mapping[str, str]) -> list[pb.WorkflowProblem]:
    """Fold edges into `needs`, spell names as their owners do, and return all that is wrong.

    `agents` maps each agent's name in lower case to the name itself.
    """
    if problems := list(_size_problems(workflow)):
        return problems
    nodes: dict[str, Node] = {}
    for node in workflow.nodes:
        if nodes.setdefault(node.id.lower(), node) is not node:
            problems.append(_problem(node, "id", "another node has the same ID"))
    for edge in workflow.edges:
        if target := nodes.get(edge.target.lower()):
            target.needs.append(edge.source)
        else:
            message = f"The edge from {headline(edge.source)!r} leads to no node {headline(edge.target)!r}."
            problems.append(pb.WorkflowProblem(field="edges", message=message))
    workflow.ClearField("edges")
    for node in workflow.nodes:
        node.needs[:] = dict.fromkeys(nodes[n.lower()].id if n.lower() in nodes else n for n in node.needs)
        problems += [_problem(node, *found) for found in _node_problems(node, nodes, agents)]
    return problems + list(_cycle(workflow))


def _problem(node: Node, field: str, complaint: str) -> pb.WorkflowProblem:
    return pb.WorkflowProblem(
        node=node.id, field=field, message=f"Node {headline(node.id)!r}, {field}: {complaint}."
    )


def _size_problems(workflow: Workflow) -> Iterator[pb.WorkflowProblem]:
    if not 1 <= len(workflow.nodes) <= limits.WORKFLOW_NODES:
        message = (
            f"A workflow needs 1 to {limits.WORKFLOW_NODES:,} nodes; this one has {len(workflow.nodes):,}."
        )
        yield pb.WorkflowProblem(field="nodes", message=message)
    if len(workflow.edges) + sum(len(node.needs) for node in workflow.nodes) > MAX_EDGES:
        yield pb.WorkflowProblem(field="edges", message=f"A workflow can have up to {MAX_EDGES:,} edges.")
    if not 0 <= workflow.max_parallel <= limits.WORKFLOW_NODES:
        message = f"max_parallel must be from 1 to {limits.WORKFLOW_NODES:,}."
        yield pb.WorkflowProblem(field="max_parallel", message=message)


def _node_problems(
    node: Node, nodes: Mapping[str, Node], agents: Mapping[str, str]
) -> Iterator[tuple[str, str]]:
    if not names.is_name(node.id):
        yield "id", names.RULE
    node.agent = agents.get(node.agent.lower(), node.agent)
    if node.agent.lower() not in agents:
        yield "agent", f"there is no agent {headline(node.agent)!r}" if node.agent else "name an agent"
    for need in node.needs:
        if need.lower() not in nodes:
            yield "needs", f"there is no node {headline(need)!r}"
    if not 0 <= node.max_retries <= MAX_RETRIES:
        yield "max_retries", f"it must be from 0 to {MAX_RETRIES}"
    if node.HasField("timeout") and not 0 < times.micros(node.timeout) <= limits.RUN_DAYS * times.DAY:
        yield "timeout", f"it must be longer than zero, and at most {limits.RUN_DAYS} days"
    if node.HasField("review"):
        yield from _review_problems(node.review, agents)


def _review_problems(review: pb.Review, agents: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    review.by = review.by or (pb.REVIEWER_AGENT if review.agent else pb.REVIEWER_PERSON)
    review.agent = agents.get(review.agent.lower(), review.agent)
    if review.by == pb.REVIEWER_AGENT and review.agent.lower() not in agents:
        yield (
            "review.agent",
            f"there is no agent {headline(review.agent)!r}" if review.agent else "name an agent",
        )
    if review.by == pb.REVIEWER_PERSON and review.agent:
        yield "review.agent", "a review by a person names no agent"
    if not 0 <= review.max_reviews <= MAX_RETRIES:
        yield "review.max_reviews", f"it must be from 1 to {MAX_RETRIES}"


def _cycle(workflow: Workflow) -> Iterator[pb.WorkflowProblem]:
    try:
        graphlib.TopologicalSorter({node.id: node.needs for node in workflow.nodes}).prepare()
    except graphlib.CycleError as error:
        path = error.args[1]
        yield pb.WorkflowProblem(
            node=path[0], field="needs", message=f"The nodes form a cycle: {' -> '.join(path)}."
        )
