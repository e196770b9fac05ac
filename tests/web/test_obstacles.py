"""The console shows what holds work back: branches that are left out, caps, pauses and waits."""

from playwright.sync_api import expect

from taskyard.v1.autopilot_pb2 import CreateAutopilotRequest, GetAutopilotRequest
from taskyard.v1.common_pb2 import Budget
from taskyard.v1.workspace_pb2 import UpdateWorkspaceRequest


def test_the_review_banner_names_the_branch_that_approving_leaves_out(workspace, page):
    workspace.agent(source="write('work', '1'); result('Done.')")
    workspace.agent("helper", "write('tweak', '2'); result('Tweaked.')")
    workspace.runtime()
    repositories = [{"url": str(workspace.repository())}]
    issue = workspace.create_issue(assignee="coder", check="test -f work", repositories=repositories)
    workspace.settled(issue.id)
    page.goto("/issues/1")
    banner = page.locator("#banner-review")
    expect(banner).not_to_contain_text("leaves out")

    page.get_by_label("Message").fill("@helper tweak it")
    page.get_by_role("button", name="Send", exact=True).click()
    expect(page.get_by_role("button", name="Take it in")).to_be_visible()
    [branch] = [each for each in workspace.issue(issue.id).branches if each.agent == "helper"]
    name = branch.work.repositories[0].branch
    assert f"Approving leaves out {name} by helper." in banner.inner_text()
    banner.get_by_role("link", name=name).click()
    expect(page.locator(".diff .path")).to_contain_text(["tweak"])


def test_an_autopilots_caps_are_shown_kept_changed_and_removed(workspace, page):
    def stored():
        found = workspace.client.autopilots.GetAutopilot(GetAutopilotRequest(autopilot="deps")).autopilot
        return found.firing_budget, found.daily_budget

    def edit(values):
        page.reload()
        page.get_by_role("button", name="Edit").click()
        for label, value in values.items():
            page.get_by_label(label).fill(value)
        page.get_by_role("button", name="Save").click()
        expect(page.get_by_role("dialog")).to_have_count(0)

    workspace.agent()
    firing, daily = Budget(tokens=1_234_567, cost_usd=0.125), Budget(tokens=9_000_000, cost_usd=10, tasks=20)
    autopilot = {"name": "deps", "agent": "coder", "prompt": "Upgrade."}
    autopilot |= {"firing_budget": firing, "daily_budget": daily}
    workspace.client.autopilots.CreateAutopilot(CreateAutopilotRequest(autopilot=autopilot))
    page.goto("/autopilots/deps")
    assert "$10.00, 9,000,000 tokens, 20 firings" in page.get_by_label("Properties").inner_text()

    edit({"Prompt": "Upgrade gently."})
    assert stored() == (firing, daily)
    edit({"Dollars a firing": "", "Tokens a firing": "", "Dollars a day": "2.5", "Firings a day": ""})
    assert stored() == (Budget(), Budget(tokens=9_000_000, cost_usd=2.5))
    expect(page.locator("dt:text-is('Firing cap') + dd")).to_have_text("None")

    page.goto("/autopilots")
    page.get_by_role("button", name="New autopilot").click()
    for label, value in {"Name": "triage", "Prompt": "Sort.", "Firings a day": "1"}.items():
        page.get_by_label(label).fill(value)
    page.get_by_role("button", name="Create autopilot").click()
    expect(page.locator("dt:text-is('Daily cap') + dd")).to_have_text("1 firing")


def test_the_runtimes_page_says_what_keeps_work_from_running(workspace, page):
    workspace.agent()
    workspace.runtime()
    page.goto("/runtimes")
    problems, waiting = page.locator("#problems"), page.locator("#waiting")
    expect(page.locator(".row .icon.done")).to_have_count(1)
    expect(problems.or_(waiting)).to_have_count(0)

    change = {"workspace": {"id": workspace.name, "paused": True}, "update_mask": {"paths": ["paused"]}}
    workspace.client.workspaces.UpdateWorkspace(UpdateWorkspaceRequest(**change))
    page.reload()
    assert "is paused" in page.get_by_role("main").inner_text()
    expect(page.locator(".row .icon.done")).to_have_count(0)
    problems.get_by_role("button", name="Resume the workspace").click()
    expect(problems).to_have_count(0)

    workspace.agent("trainer", labels={"gpu": "yes"})
    workspace.submit("trainer", "Train the model.")
    expect(problems).to_contain_text("gpu=yes")
    expect(waiting).to_contain_text("1 task waits")
    expect(waiting).to_contain_text("gpu=yes")
    waiting.get_by_role("link", name="Train the model.").click()
    expect(page).to_have_url(f"/tasks/{workspace.tasks()[0].id}")
