"""Everything that sets a workspace up can be done in the console."""

import pytest
from playwright.sync_api import expect

from taskyard.client import Client
from taskyard.core.errors import Unauthenticated
from taskyard.v1 import agent_pb2, token_pb2, workspace_pb2
from tests.support.http import Http
from tests.web.browsers import agree_to_everything, create, fill_in, press, revealed, sign_in


@pytest.fixture
def admin(workspace, open_console):
    return open_console(workspace, workspace.as_admin["TASKYARD_TOKEN"])


def test_a_forge_its_repository_and_webhooks(workspace, admin):
    asked, row = agree_to_everything(admin), admin.locator(".setting")
    workspace.agent()
    forge = {"Name": "hub", "Address": "https://forge.invalid", "Token's secret": "HUB_TOKEN"}
    create(admin, "/settings/forges", "forge", forge)
    expect(row).to_contain_text("no connector has reported")
    press(admin, "Add webhook")
    shown = revealed(admin)
    with Http(workspace.cluster.gateway.url) as sender:
        for secret, is_accepted in ((shown["Secret"], True), ("wrong", False)):
            headers = {"x-gitlab-token": secret}
            assert sender.post(shown["Address"], json={}, headers=headers).is_success == is_accepted
    press(admin, "Remove webhook")
    expect(admin.get_by_role("button", name="Add webhook")).to_be_visible()

    repository = {"Name": "shop", "URL": "https://forge.invalid/team/shop.git", "Forge": "hub"}
    create(admin, "/settings/repositories", "repository", repository | {"Agent for tickets": "coder"})
    expect(row.locator(".chip")).to_have_text(["On hub", "Tickets go to coder", "No check"])

    create(admin, "/autopilots", "autopilot", {"Name": "hooked", "Prompt": "Look.", "Repository": "shop"})
    press(admin, "Add webhook")
    press(admin, "Make the address")
    with Http(workspace.cluster.gateway.url) as sender:
        address = revealed(admin)["Address"]
        assert sender.post(address, json={}).is_success
        expect(admin.locator("#firings")).to_contain_text("Webhook")
        with admin.expect_response("**/SetWebhook"):
            press(admin, "Remove webhook")
        assert sender.post(address, json={}).status_code == 404

    admin.goto("/settings/repositories")
    press(admin, "Delete")
    expect(row).to_have_count(0)
    assert "It is used by: autopilot hooked" in asked[-1]


def test_people_their_sessions_and_their_tokens(workspace, admin, open_console):
    agree_to_everything(admin)
    create(admin, "/settings/people", "person", {"Name": "ada", "Email": "ada@example.com"})
    press(admin, "Make a token")
    press(admin, "Create token")
    ada = open_console(workspace, revealed(admin)["Token"])

    create(ada, "/settings/tokens", "token", {"Name": "script"})
    secret = revealed(ada)["Token"]
    revocable = ada.locator(".setting", has=ada.get_by_role("button", name="Revoke"))
    expect(revocable.locator(".chip", has_text="Belongs to ada")).to_have_count(2)
    expect(revocable).to_have_count(2)
    ada.goto("/settings/people")
    expect(ada.get_by_role("main")).to_contain_text("Only an admin changes them.")
    expect(ada.get_by_role("button", name="Edit")).to_have_count(0)

    press(admin, "End sessions")
    expect(admin.locator("#toast")).to_have_text("Sessions ended: 1.")
    with Client(workspace.cluster.address, secret) as client:
        assert client.tokens.GetCaller(token_pb2.GetCallerRequest()).person == "ada"
        admin.goto("/settings/tokens")
        press(row := admin.locator(".setting", has_text="script"), "Revoke")
        expect(row).to_contain_text("Revoked")
        with pytest.raises(Unauthenticated):
            client.tokens.GetCaller(token_pb2.GetCallerRequest())

    sign_in(admin, workspace.cluster.create_token(workspace.name, "viewer"))
    for tab in ("", "/repositories", "/forges", "/people", "/notifiers", "/skills", "/prices"):
        admin.goto(f"/settings{tab}")
        expect(admin.get_by_role("link", name="Skills")).to_be_visible()
        expect(admin.locator("main :is([data-rpc], [data-form], [href$=tokens])")).to_have_count(0)


def test_notifiers_skills_prices_and_what_an_agent_may_do(workspace, admin):
    asked, row = agree_to_everything(admin), admin.locator(".setting")
    create(admin, "/settings/notifiers", "notifier", {"Name": "team", "URL's secret": "TEAM_URL"})
    press(admin, "Send a test")
    expect(row).to_contain_text("Test 1 waits for the connector.")
    create(admin, "/settings/prices", "price", {"Model": "acme/big:1", "Input": "0.075", "Output": "3"})
    expect(row).to_contain_text("$0.075 for input")
    text = "---\nname: notes\ndescription: Writes notes.\n---\nBe brief."
    create(admin, "/settings/skills", "skill", {"Name": "notes", "Text": text})
    expect(row).to_contain_text("Writes notes.")

    limits = {"Labels": "gpu=yes", "Secrets": "API_KEY", "Dollars a task": "2", "More hosts": "example.com"}
    create(admin, "/agents", "agent", {"Name": "coder", "Confine it": True, "notes": True} | limits)
    admin.goto("/settings")
    shown = ["$2.00", "None", "On, with example.com", "gpu=yes", "API_KEY", "notes"]
    expect(row.locator("dd")).to_have_text(shown)
    press(admin, "Edit limits")
    fill_in(admin, {"Dollars a day": "50", "Most open reviews": "4"})
    press(admin, "Save")
    expect(admin.locator("#workspace")).to_contain_text("$50.00")
    press(admin, "Stop all runs")
    expect(admin.locator("#workspace")).to_contain_text("Paused, and its runs are stopped")
    stored = workspace.client.workspaces.GetWorkspace(workspace_pb2.GetWorkspaceRequest()).workspace
    assert (stored.paused, stored.daily_budget.cost_usd, stored.max_open_reviews) == (True, 50, 4)

    admin.goto("/settings/skills")
    press(admin, "Delete")
    expect(row).to_have_count(0)
    assert "It is used by: agent coder." in asked[-1]
    assert not workspace.client.agents.GetAgent(agent_pb2.GetAgentRequest(agent="coder")).agent.skills


def test_draining_a_runtime_takes_its_run_off_it(workspace, page):
    agree_to_everything(page)
    script = workspace.agent(source="gate()")
    workspace.runtime("laptop", slots=1)
    task = workspace.submit()
    script.wait_at()
    page.goto("/runtimes")
    press(row := page.locator(".row", has_text="laptop"), "Drain")
    expect(row).to_contain_text("0 of 1 slot")
    expect(row.get_by_role("button", name="Unpause")).to_be_visible()
    assert not workspace.task(task.id).HasField("end_time")
