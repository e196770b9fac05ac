"""The console leads from an empty workspace to a finished issue."""

import shlex

import pytest
from playwright.sync_api import expect

from tests.support.lab import TASKYARD
from tests.web.browsers import fill_in, press, revealed
from tests.web.stand_in import install_tool

CHECK = "echo lint\ntest -e greeting.txt"


@pytest.mark.both_browsers
def test_the_first_run_leads_from_nothing_to_a_finished_issue(workspace, page):
    def expect_done(*steps):
        expect(page.locator(".first-run > li:has(> .icon.done)")).to_have_count(len(steps))
        for step in steps:
            expect(page.locator(f"#first-{step} > .icon.done")).to_be_visible()

    install_tool(workspace, "write('greeting.txt', 'Hello'); finish('Greeted.')")
    page.get_by_role("link", name="Get started").click()
    expect(page.locator("#first-tools")).to_contain_text("No runtime is online")
    expect_done()
    press(page, "Invite a machine")
    fill_in(page, {"works for": "soon"})
    press(page, "Make the command")
    expect(page.locator("#toast")).to_contain_text("Write it like")
    fill_in(page, {"works for": "10m"})
    press(page, "Make the command")
    _, *arguments = shlex.split(revealed(page)["Command"])
    workspace.spawn("laptop", [TASKYARD, *arguments, "--name", "laptop"], ready="connected as")
    expect(page.locator("#first-tools")).to_contain_text("Found on laptop")

    press(page, "Add a repository")
    fill_in(page, {"Name": "shop", "URL or path": str(workspace.repository())})
    press(page, "Create repository")
    press(page, "Use pi")
    press(page, "Create agent")
    expect_done("tools", "repository", "agent")
    expect(page.locator("#first-forge")).to_contain_text("taskyard connect")

    page.get_by_role("link", name="Write the first issue").click()
    page.get_by_label("Title").fill("Greet")
    page.get_by_label("Check").fill(CHECK)
    press(page, "Create issue")
    expect(page.locator("#issue-status")).to_have_text("Review pending")
    assert (workspace.issue("1").repositories[0].name, workspace.issue("1").check) == ("shop", CHECK)
    page.goto("/start")
    page.get_by_role("link", name="Review its changes").click()
    expect(page.get_by_role("main")).to_contain_text("greeting.txt")
    with page.expect_response("**/ApproveIssue"):
        press(page, "Approve")
    page.goto("/start")
    expect_done("tools", "repository", "agent", "issue")
    page.get_by_role("link", name="Go to Today").click()
    expect(page.get_by_role("heading", name="Today")).to_be_visible()
    expect(page.get_by_role("link", name="Get started")).to_have_count(0)
