"""Agents, autopilots, runtimes, usage and workspaces."""

import re
import shlex

from playwright.sync_api import expect


def test_set_up_an_agent_and_an_autopilot_and_see_what_they_spend(workspace, page):
    script = workspace.script("sweeper", "usage(1200, 300); result('All clean.')")
    workspace.runtime()
    page.goto("/agents")
    page.get_by_role("button", name="Create an agent").click()
    page.get_by_label("Name").fill("sweeper")
    page.get_by_role("combobox", name="Tool").select_option("command")
    page.get_by_role("textbox", name="Command").fill(shlex.join(script.command))
    page.get_by_role("button", name="Create agent").click()
    page.get_by_role("button", name="Edit").click()
    page.get_by_role("textbox", name="Instructions").fill("Sweep gently.")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("dialog")).to_have_count(0)

    page.goto("/autopilots")
    page.get_by_role("button", name="New autopilot").click()
    page.get_by_label("Name").fill("yearly")
    page.get_by_label("Prompt").fill("Tidy up.")
    page.get_by_label("Schedule").fill("every year")
    page.get_by_role("button", name="Create autopilot").click()
    expect(page.get_by_role("alert")).to_contain_text("cron")
    page.get_by_label("Schedule").fill("0 3 1 1 *")
    page.get_by_label("While an earlier firing is active").select_option(label="Queue the new one")
    page.get_by_role("button", name="Create autopilot").click()
    expect(page.locator("#next-times local-time")).to_have_count(3)
    expect(page.locator("dt:text-is('Overlap') + dd")).to_have_text("Queue")
    page.get_by_role("button", name="Run now").click()
    expect(page.locator("#latest")).to_contain_text("All clean.")
    assert "Sweep gently." in script.runs[0].prompt

    page.goto("/usage")
    expect(page.locator(".chart rect title")).to_have_text([re.compile("sweeper · 1.5k")])
    expect(page.get_by_role("link", name="Cost 1,500 unpriced tokens")).to_be_visible()
    page.get_by_role("link", name="Tasks 1").click()
    expect(page.locator(".chart rect title")).to_have_text([re.compile("sweeper · 1$")])

    page.goto("/agents")
    page.once("dialog", lambda dialog: dialog.dismiss())
    with page.expect_event("dialog") as asked:
        page.get_by_role("button", name="Delete").click()
    assert "It is used by: autopilot yearly." in asked.value.message


def test_a_runtime_shows_its_tools_its_slots_and_why_it_is_held(workspace, page):
    page.goto("/runtimes")
    expect(page.get_by_text("No runtime has connected")).to_be_visible()
    script = workspace.agent(source="gate()")
    runtime = workspace.runtime("laptop", slots=2)
    workspace.submit()
    row = page.locator(".row", has_text="laptop")
    expect(row).to_contain_text(re.compile("Online.*command.*1 of 2 slots", re.S))
    row.get_by_role("button", name="Pause").click()
    expect(row.locator(".hold")).to_contain_text(re.compile("paused", re.I))
    script.open()
    runtime.terminate()
    expect(row).to_contain_text("Offline")


def test_an_operator_changes_workspace(workspace, open_console):
    workspace.create_issue("Only here")
    page = open_console(workspace, workspace.cluster.operator_token)
    page.get_by_role("link", name="Taskyard default").click()
    page.locator(f"button[value={workspace.name}]").click()
    expect(page.locator(".brand")).to_contain_text(workspace.name)
    page.goto("/board")
    expect(page.locator(".card")).to_contain_text("Only here")
