"""Today says what needs a person, what runs and what waits, and its buttons deal with each."""

import re

from playwright.sync_api import expect

from taskyard.v1 import issue_pb2, workflow_pb2
from taskyard.v1.workspace_pb2 import UpdateWorkspaceRequest
from tests.web.browsers import request_sent, wait_until_live


def row(page, section, title):
    return page.locator(f"#{section} .row", has_text=title)


def test_each_line_has_its_cause_its_cost_and_the_button_that_deals_with_it(workspace, page):
    expect(page.get_by_text("Nothing needs you, and nothing runs or waits")).to_be_visible()
    expect(page.locator("#problems")).to_contain_text("No runtime is online")
    workspace.agent(source="usage(1000, 200); write('a', '1'); result('Done.')")
    asker = workspace.agent("asker", "if run == 1: taskyard('ask', 'Tabs or spaces?')\nelse: gate()")
    workspace.agent("unlucky", "if run == 1: fail('No luck.')")
    workspace.agent("idle", paused=True)
    workspace.runtime(slots=4)
    workspace.create_issue("Reviewed", assignee="coder", repositories=[{"url": str(workspace.repository())}])
    for title, agent in (("Asked", "asker"), ("Broken", "unlucky"), ("Queued", "idle")):
        workspace.create_issue(title, assignee=agent)

    expect(row(page, "needs_you", "Reviewed")).to_contain_text(re.compile("review.*1.2k tokens", re.S))
    expect(row(page, "needs_you", "Asked")).to_contain_text("Tabs or spaces?")
    expect(row(page, "failed", "Broken")).to_contain_text("No luck.")
    expect(row(page, "waiting", "Queued")).to_contain_text("paused")
    expect(page.locator("#spent")).to_contain_text("3 tasks")

    row(page, "needs_you", "Reviewed").get_by_role("button", name="Accept").click()
    expect(row(page, "ready_to_merge", "Reviewed")).to_contain_text("taskyard issue merge 1")
    assert workspace.issue("1").approval.commit == workspace.issue("1").work.commit
    row(page, "needs_you", "Asked").get_by_role("button", name="Answer").click()
    page.get_by_label("Your answer").fill("Spaces.")
    page.get_by_role("button", name="Send answer").click()
    assert "Spaces." in asker.wait_for_run(2).prompt
    expect(row(page, "running", "Asked").get_by_role("link", name="Watch")).to_be_visible()
    row(page, "failed", "Broken").get_by_role("button", name="Continue").click()
    expect(row(page, "needs_you", "Broken")).to_be_visible()
    row(page, "waiting", "Queued").get_by_role("button", name="Resume the agent").click()
    expect(row(page, "needs_you", "Queued")).to_be_visible()
    page.once("dialog", lambda dialog: dialog.accept())
    row(page, "running", "Asked").get_by_role("button", name="Cancel").click()
    expect(row(page, "failed", "Asked")).to_contain_text("cancelled")


def test_a_gate_is_passed_for_its_steps_commit_and_only_by_who_may(workspace, page):
    workspace.agent(source="write(f'{run}.txt', 'text')")
    workspace.runtime()
    for name, review in (("open", {"by": "REVIEWER_PERSON"}), ("guarded", {"exclude_author": True})):
        workflow = {"name": name, "nodes": [{"id": "build", "agent": "coder", "review": review}]}
        workspace.client.workflows.CreateWorkflow(workflow_pb2.CreateWorkflowRequest(workflow=workflow))
        issue = {"title": name.title(), "workflow": name}
        workspace.client.issues.CreateIssue(issue_pb2.CreateIssueRequest(issue=issue, start=True))

    expect(row(page, "needs_you", "Guarded")).to_contain_text("sign in as a person")
    expect(row(page, "needs_you", "Guarded").get_by_role("button")).to_have_count(0)
    expect(row(page, "needs_you", "Open").get_by_role("link", name="Review")).to_have_attribute(
        "href", "/issues/1?step=build"
    )
    with request_sent(page, "ReviewStep") as sent:
        row(page, "needs_you", "Open").get_by_role("button", name="Accept").click()
    expect(row(page, "needs_you", "Open")).to_have_count(0)
    assert sent["commit"] == workspace.issue("1").work.commit != ""


def test_a_cap_is_named_on_runtimes_and_raised_there(workspace, page):
    workspace.agent()
    workspace.runtime()
    change = {"id": workspace.name, "daily_budget": {"tasks": 1, "tokens": 5000}}
    workspace.admin.workspaces.UpdateWorkspace(UpdateWorkspaceRequest(workspace=change))
    workspace.finished(workspace.submit().id)
    second = workspace.submit(prompt="One too many")
    page.goto("/runtimes")
    expect(page.locator("#waiting")).to_contain_text("cap")
    page.once("dialog", lambda dialog: dialog.accept())
    page.locator("#waiting").get_by_role("button", name="Raise the cap").click()
    workspace.finished(second.id)
    assert '"tokens": "5000"' in workspace.cli("workspace", "get", workspace.name, "--json").stdout


def test_a_long_section_opens_and_the_boards_old_addresses_still_work(workspace, page):
    workspace.agent(paused=True)
    for number in range(12):
        workspace.create_issue(f"Issue {number}", assignee="coder", labels=["odd"] * (number % 2))
    wait_until_live(page)
    page.get_by_role("link", name="Show 2 more").click()
    expect(page.locator("#waiting .row")).to_have_count(12)

    page.goto("/?status=todo&label=odd")
    expect(page).to_have_url("/board?status=todo&label=odd")
    expect(page.locator(".card")).to_have_count(6)
