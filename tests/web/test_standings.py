"""The console says what work waits for, and how the runtimes are."""

from playwright.sync_api import expect


def test_every_page_says_what_the_work_waits_for(workspace, page):
    workspace.agent()
    issue = workspace.create_issue(assignee="coder", repositories=[{"url": str(workspace.repository())}])
    [task] = workspace.tasks()
    for address in ("/", "/board", "/tasks", f"/tasks/{task.id}", f"/issues/{issue.number}"):
        page.goto(address)
        expect(page.get_by_role("main")).to_contain_text("No runtime is online")
    expect(page.get_by_role("main")).to_contain_text("next: you")

    workspace.runtime()
    expect(page.get_by_role("main")).to_contain_text("It waits for a person's review.")
    page.goto("/runtimes")
    expect(page.get_by_role("main")).to_contain_text("iB free")
    page.goto("/usage")
    expect(page.get_by_role("columnheader", name="Repository")).to_be_visible()
