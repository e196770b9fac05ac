"""Workflows, and the templates that ship with Taskyard."""

from importlib.resources import files

import click

from taskyard.cli import graph, terminal, views
from taskyard.cli.flags import Flag
from taskyard.cli.resources import Resource
from taskyard.client.documents import read_documents
from taskyard.core.text import headline
from taskyard.v1.workflow_pb2 import Node, Workflow

_TEMPLATES = {
    file.name.removesuffix(".yaml"): file
    for file in sorted((files("taskyard.cli") / "templates").iterdir(), key=lambda file: file.name)
}


def _template(name: str) -> Workflow:
    return read_documents(_TEMPLATES[name].read_bytes(), name)[0].workflow


def _gates(node: Node) -> str:
    reviewer = node.review.agent or "a person"
    gates = [node.check and f"check: {node.check}", node.HasField("review") and f"review by {reviewer}"]
    return "; ".join(gate for gate in gates if gate)


def _draw(record: Workflow) -> None:
    nodes = {node.id: node for node in record.nodes}

    def cells(name: str) -> list[terminal.Part]:
        node = nodes[name]
        return [(name, "bold"), node.agent, (_gates(node), "magenta"), (headline(node.prompt, 50), "dim")]

    terminal.say(graph.draw({name: node.needs for name, node in nodes.items()}, lambda _: "●", cells))


def _show(record: Workflow) -> None:
    views.page(record, hidden=["nodes"])
    terminal.say()
    _draw(record)


WORKFLOWS = Resource(
    Workflow,
    "workflows",
    columns={
        "name": "name",
        "nodes": lambda record: str(len(record.nodes)),
        "parallel": "max_parallel",
        "approval": "approval",
        "description": "description",
    },
    flags=[
        Flag("--description TEXT", "description", "What it is for."),
        Flag("--max-parallel N", "max_parallel", "The most steps at a time."),
        Flag("--approval/--no-approval", "approval", "Whether a person approves the finished issue."),
        Flag("--approver PERSON", "approvers", "Someone who may give that approval. Repeatable."),
        Flag("--exclude-author/--no-exclude-author", "exclude_author", "Whoever filed the issue may not."),
    ],
    show=_show,
    when_empty="See `taskyard workflow templates`, or write one for `taskyard apply`.",
)
workflow = WORKFLOWS.group("workflow", "Manage workflows: graphs of agents.", "list get update delete")


@workflow.command()
def templates() -> None:
    """Show the ready templates."""
    ready = [_template(name) for name in _TEMPLATES]
    if not views.printed_json(ready):
        for each in ready:
            terminal.say((each.name, "bold"), f"  {each.description}\n")
            _draw(each)
            terminal.say()
        terminal.suggest("Use one", "taskyard workflow create NAME --template TEMPLATE --agent AGENT")


@workflow.command()
@click.argument("name")
@click.option("--template", required=True, type=click.Choice(list(_TEMPLATES), case_sensitive=False))
@click.option("--agent", required=True, metavar="AGENT", help="Who does the steps.")
@click.option("--reviewer", metavar="AGENT", help="Who does the agents' reviews; by default the same agent.")
@click.option(
    "--check", metavar="COMMAND", help="A command that the last step must pass, such as 'make test'."
)
def create(name: str, template: str, agent: str, reviewer: str | None, check: str | None) -> None:
    """Create a workflow from a template. To write your own, use `taskyard apply`."""
    wanted = _template(template)
    wanted.name = name
    wanted.nodes[-1].check = check or ""
    for node in wanted.nodes:
        node.agent = agent
        if node.review.agent:
            node.review.agent = reviewer or agent
    created = WORKFLOWS.call("Create", wanted)
    hints = {
        "Run it": f"taskyard run PROMPT --workflow {created.name} --repo .",
        "Edit it": f"taskyard export workflow {created.name} > {created.name}.yaml",
    }
    views.report(created, "Created workflow ", (created.name, "bold"), ".", then=hints)
