"""Real tools in longer stories: a workflow, a follow-up, a cap."""

import pytest

from taskyard.v1 import issue_pb2, step_pb2, workflow_pb2
from taskyard.v1 import task_pb2 as tasks
from tests.support.terminal import Terminal
from tests.tools.model import Hang, Say, Shell
from tests.tools.rig import replies


def test_claude_code_builds_and_codex_reviews(make_rig, workspace):
    builder, reviewer, repository = make_rig("claude"), make_rig("codex"), workspace.repository()
    for rig in (builder, reviewer):
        rig.runtime(rig.tool)
        rig.create_agent()
    builder.model.plan(Shell("echo red >shed.txt"), Say("Red."), Shell("echo green >shed.txt"), Say("Green."))
    judge = Shell(
        'if grep green shed.txt; then taskyard step approve "$TASKYARD_ISSUE" paint; '
        'else taskyard step reject "$TASKYARD_ISSUE" paint "It must be green."; fi'
    )
    reviewer.model.plan(judge, Say("Not yet."), judge, Say("Good."))
    node = {"id": "paint", "agent": "claude", "review": {"by": workflow_pb2.REVIEWER_AGENT, "agent": "codex"}}
    workflow = {"name": "painting", "nodes": [node]}
    workspace.client.workflows.CreateWorkflow(workflow_pb2.CreateWorkflowRequest(workflow=workflow))
    issue = workspace.create_issue(
        "Paint the shed", workflow="painting", repositories=[{"url": str(repository)}]
    )

    Terminal(workspace)("issue start", issue.number)
    issue = workspace.settled(issue.id)

    assert issue.status == issue_pb2.ISSUE_STATUS_COMPLETED
    assert repository.show(issue.work.repositories[0].branch, "shed.txt") == "green"
    [step] = workspace.client.steps.ListSteps(step_pb2.ListStepsRequest(issue=issue.id)).steps
    assert (step.review_count, step.verdict.author.name, step.verdict.commit) == (1, "codex", step.commit)
    assert builder.model.requests[-1].heard("user", "It must be green.")
    assert builder.model.requests[-1].heard("assistant", "Red.")


@pytest.mark.parametrize("tool", ["claude", "codex", "gemini", "hermes"])
def test_a_follow_up_counts_only_its_own_usage(tool, make_rig):
    """These tools also keep a total for the whole session."""
    rig = make_rig(tool)
    rig.runtime()
    rig.create_agent()
    rig.model.plan(Shell("true"), Say("Red."), Say("Green."))
    issue, first = rig.assign("Paint the shed")
    first = rig.ended(first)

    second = rig.ended(rig.follow_up(issue, "Make it green."))

    assert (second.output, second.attempts[0].resumed) == ("Green.", True)
    assert (replies(first.usage), replies(second.usage)) == (2, 1)
    assert first.usage.cost_usd == pytest.approx(2 * second.usage.cost_usd)
    assert (first.usage.cost_usd > first.usage.estimated_cost_usd) == (tool == "claude")


@pytest.mark.parametrize(
    ("tool", "budget"),
    [("claude", {"tokens": 100}), ("claude", {"cost_usd": 0.0001}), ("codex", {"tokens": 100})],
)
def test_a_cap_stops_a_live_run(tool, budget, make_rig, workspace):
    rig = make_rig(tool)
    rig.runtime()
    rig.create_agent(task_budget=budget)
    rig.model.plan(Shell("true"), Hang())

    task = rig.ended(workspace.submit(tool))

    assert task.failure_reason == tasks.FAILURE_REASON_BUDGET
    assert replies(task.usage) == 1
