"""Several tries at one issue, side by side."""

from playwright.sync_api import expect

from tests.web.browsers import double_click, press, wait_until_live


def test_tries_are_compared_side_by_side_and_one_is_kept(workspace, page):
    workspace.agent("quick", "write('sums.py', f'total = {run}\\n'); result('A short way.')")
    workspace.agent("sloppy", "write('other.py', 'pass\\n')")
    workspace.runtime()
    page.goto("/new/issue")
    typed = {"Title": "Add up", "Repository": str(workspace.repository()), "Check": "test -e sums.py"}
    for label, value in typed.items():
        page.get_by_label(label).fill(value)
    page.get_by_label("Agent or workflow").select_option(label="Several agents, to compare their tries")
    for name in ("quick", "sloppy"):
        page.get_by_role("checkbox", name=name).check()
    page.reload()  # The draft keeps each tick.
    press(page, "Create issue")
    expect(page.get_by_label("Properties")).to_contain_text("Tried by quick, sloppy")
    expect(page.locator("#banner-pick")).to_be_visible()
    expect(page.get_by_role("button", name="Approve")).to_have_count(0)
    page.get_by_role("link", name="Compare the tries").click()
    wait_until_live(page)

    quick, sloppy = (page.get_by_role("region", name=f"Try by {name}") for name in ("quick", "sloppy"))
    expect(quick.locator("dl summary")).to_have_text("Passed")
    expect(sloppy.locator("dl summary")).to_have_text("Failed")
    expect(quick).to_contain_text("A short way.")
    expect(quick.locator(".code")).to_have_text("total = 1")
    expect(sloppy.locator(".diff .path")).to_have_text("other.py")
    left, right = (each.locator("diff-view").bounding_box() for each in (quick, sloppy))
    assert left["y"] == right["y"]
    assert left["x"] + left["width"] <= right["x"]

    workspace.cli("issue", "comment", "1", "@quick Once more.")
    expect(quick).to_contain_text("There are newer changes.")
    keep = quick.get_by_role("button", name="Keep this one")
    expect(keep).to_be_disabled()
    expect(quick.locator(".code")).to_have_text("total = 1")
    workspace.settled("1")
    quick.get_by_role("button", name="Show the new changes").click()
    expect(quick.locator(".code")).to_have_text("total = 2")

    double_click(keep)
    expect(quick.get_by_text("Kept")).to_be_visible()
    quick.get_by_role("link", name="Review").click()
    page.get_by_role("button", name="Approve").click()
    expect(page.locator("#verdict")).to_contain_text("Approved")
    assert workspace.issue("1").assignee == "quick"
