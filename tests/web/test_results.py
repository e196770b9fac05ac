"""Stopped work, other branches and completed issues in the console."""

from playwright.sync_api import expect


def test_stopped_work_is_continued_another_branch_taken_in_and_thanks_is_a_note(workspace, page):
    source = """
        if run == 1: write("half", "1\\n"); gate()
        if run == 2: write("done", "2\\n")
        result("Done.")
    """
    script = workspace.agent(source=source)
    workspace.agent("helper", "write('tweak', '3\\n'); result('Tweaked.')")
    workspace.runtime()
    repositories = [{"url": str(workspace.repository())}]
    workspace.create_issue(assignee="coder", check="test -f done", labels=["bug"], repositories=repositories)
    script.wait_at()
    page.goto("/issues/1")
    page.get_by_role("button", name="Stop").click()
    expect(page.locator("#branches")).to_contain_text("Unfinished")
    page.locator("#branches a").click()
    expect(page.locator("#unfinished")).to_be_visible()
    expect(page.locator(".diff .path")).to_have_text(["half"])

    page.goto("/issues/1")
    expect(page.get_by_role("button", name="Continue")).to_be_visible()
    page.goto(f"/tasks/{workspace.tasks()[0].id}")
    page.get_by_role("button", name="Continue").click()
    expect(page.locator("#issue-check")).to_contain_text("passed at")
    page.once("dialog", lambda dialog: dialog.dismiss())
    with page.expect_event("dialog") as asked:
        page.get_by_role("button", name="Retry").first.click()
    assert "sets the session and the files aside" in asked.value.message
    page.get_by_label("Message").fill("@helper tweak it")
    page.get_by_role("button", name="Send", exact=True).click()
    expect(page.locator("#banner-review")).to_contain_text("by helper.")
    page.get_by_role("button", name="Take it in").click()
    expect(page.locator("#branches")).to_have_count(0)
    page.get_by_role("button", name="Approve").click()

    expect(page.locator("#banner-merge")).to_contain_text("taskyard issue merge 1")
    page.get_by_label("Message").fill("Thanks!")
    page.get_by_role("button", name="Send", exact=True).click()
    expect(page.locator(".comment").last).to_contain_text("Note")
    assert len(workspace.tasks()) == 4
    page.get_by_role("link", name="bug").click()
    expect(page.locator(".card")).to_contain_text("bug")
