"""A click acts once, and on the workspace, the record and the commit that the user was looking at."""

import pytest
from playwright.sync_api import expect

from taskyard.v1 import issue_pb2, step_pb2, workflow_pb2, workspace_pb2
from tests.support.waiting import eventually
from tests.web.browsers import announce_double_click, changes_sent, wait_until_live


def open_workspace(page, name):
    page.goto("/workspaces")
    page.locator(f"button[value={name}]").click()
    expect(page.locator("#app")).to_have_attribute("data-workspace", name)


def slow_double_click(page, button, between):
    """Clicks twice in one place, with enough time between for the page to change."""
    button.hover()
    announce_double_click(page)
    for count in (1, 2):
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        between()


def test_each_tab_stays_in_its_workspace_and_a_deleted_one_can_be_left(cluster, workspace, open_console):
    operator = cluster.client(cluster.operator_token).workspaces
    other = operator.CreateWorkspace(
        workspace_pb2.CreateWorkspaceRequest(workspace={"name": "second"})
    ).workspace
    first = open_console(workspace, cluster.operator_token)
    open_workspace(first, workspace.name)
    first.goto("/new/issue")
    first.get_by_label("Title").fill("Filed here")
    second = first.context.new_page()
    open_workspace(second, other.name)

    first.get_by_role("button", name="Create issue").click()
    expect(first.get_by_role("heading", name="Filed here")).to_be_visible()
    second.reload()
    expect(second.locator("#app")).to_have_attribute("data-workspace", other.name)
    workspace.cli("issue", "update", "1", "--title", "Still here")
    expect(first.get_by_role("heading", name="Still here")).to_be_visible()

    operator.DeleteWorkspace(workspace_pb2.DeleteWorkspaceRequest(workspace=other.name))
    second.goto("/agents")
    second.get_by_role("button", name="Choose another workspace").click()
    second.locator(f"button[value={workspace.name}]").click()
    expect(second.locator("#app")).to_have_attribute("data-workspace", workspace.name)


@pytest.fixture
def steps_in_review(workspace):
    """Three steps that wait for a person. Gives a function that names those that still do."""
    workspace.agent()
    workspace.runtime()
    nodes = [{"id": node, "agent": "coder", "review": {"by": "REVIEWER_PERSON"}} for node in "abc"]
    workflow = {"name": "flow", "nodes": nodes, "max_parallel": 3}
    workspace.client.workflows.CreateWorkflow(workflow_pb2.CreateWorkflowRequest(workflow=workflow))
    issue = {"title": "Three", "workflow": "flow"}
    workspace.client.issues.CreateIssue(issue_pb2.CreateIssueRequest(issue=issue, start=True))

    def waiting():
        steps = workspace.client.steps.ListSteps(step_pb2.ListStepsRequest(issue="1")).steps
        return "".join(step.node for step in steps if step.status == step_pb2.STEP_STATUS_WAITING_REVIEW)

    eventually(waiting, lambda nodes: nodes == "abc")
    return waiting


def test_a_double_click_approves_one_step_and_an_inbox_item_opens_its_own(page, steps_in_review):
    sent = changes_sent(page)
    page.goto("/issues/1")
    wait_until_live(page)
    approve = page.get_by_role("button", name="Approve step")
    slow_double_click(page, approve, expect(page.locator("#step-b")).to_be_visible)
    assert (sent, steps_in_review()) == (["ReviewStep"], "bc")

    page.goto("/inbox")
    page.get_by_role("link", name="Step c").click()
    expect(page.locator(".step h3")).to_have_text("c")
    approve.click()
    eventually(steps_in_review, lambda nodes: nodes == "b")


def test_retry_acts_once_and_asks_before_it_drops_later_work(workspace, page):
    script = workspace.agent(source="if run == 1: fail('No luck.')\nresult('Done.')")
    workspace.runtime()
    workspace.settled(workspace.create_issue(assignee="coder").id)
    sent = changes_sent(page)
    page.goto("/issues/1")
    wait_until_live(page)
    retry = page.locator(".task").get_by_role("button", name="Retry")
    slow_double_click(page, retry, expect(page.locator("#issue-status")).to_be_visible)
    page.get_by_role("button", name="Approve").click()
    expect(page.locator("#issue-status")).to_have_text("Completed")
    assert (sent, len(script.runs)) == (["RerunIssue", "ApproveIssue"], 2)

    page.once("dialog", lambda dialog: dialog.dismiss())
    with page.expect_event("dialog") as asked:
        retry.last.click()
    assert "reopens it" in asked.value.message
    assert "not the latest task" in asked.value.message
    expect(retry.last).to_be_enabled()
    assert len(workspace.tasks()) == 2


def test_no_button_can_be_hit_before_the_scripts_have_run(page):
    page.route("**/console.js", lambda route: route.abort())
    page.goto("/new/issue")
    expect(page.get_by_role("button", name="Create issue")).to_have_css("pointer-events", "none")


def test_a_key_that_is_held_on_a_button_acts_once(workspace, page):
    workspace.agent()
    sent = changes_sent(page)
    page.goto("/agents")
    wait_until_live(page)
    page.get_by_role("button", name="Pause").focus()
    page.keyboard.down("Enter")
    expect(page.get_by_role("button", name="Unpause")).to_be_enabled()
    page.keyboard.down("Enter")  # The key is still held, so this is its repeat.
    page.keyboard.up("Enter")
    assert sent == ["UpdateAgent"]
