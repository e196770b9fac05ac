"""What was typed and where the reader was survive navigation, and updates do not move what is aimed at."""

import pytest
from playwright.sync_api import expect

from taskyard.v1.inbox_pb2 import MarkInboxItemsRequest
from tests.web.browsers import wait_until_live

pytestmark = pytest.mark.both_browsers


def test_drafts_survive_other_pages_until_they_are_sent_or_cancelled(workspace, page):
    workspace.create_issue("First")
    workspace.create_issue("Second")
    box = page.get_by_label("Message")
    page.goto("/issues/1")
    box.fill("Half a\nthought")
    page.get_by_label("Just a note").check()
    page.get_by_role("link", name="Changes").click()
    page.get_by_role("link", name="Activity", exact=True).click()
    expect(box).to_have_value("Half a\nthought")
    expect(page.get_by_label("Just a note")).to_be_checked()
    page.goto("/issues/2")
    expect(box).to_have_value("")
    page.goto("/issues/1")
    page.get_by_role("button", name="Send", exact=True).click()
    expect(page.locator(".comment")).to_contain_text("thought")
    page.reload()
    expect(box).to_have_value("")

    for leave in (page.get_by_role("link", name="Cancel"), page.get_by_role("button", name="Create issue")):
        page.goto("/new/issue")
        expect(page.get_by_label("Title")).to_have_value("")
        page.get_by_label("Title").fill("Third")
        page.reload()
        expect(page.get_by_label("Title")).to_have_value("Third")
        leave.click()
        expect(page).not_to_have_url("/new/issue")
    page.goto("/new/issue")
    expect(page.get_by_label("Title")).to_have_value("")


def test_pages_open_at_their_start_and_back_returns_to_the_place_and_the_filter(workspace, page):
    def card(title):
        return page.get_by_text(title, exact=True)

    for number in range(140):
        workspace.create_issue(f"Hay {number}")
    page.goto("/board")
    status, search = page.get_by_role("combobox", name="Status"), page.get_by_label("Search issues")
    status.select_option("draft")
    page.get_by_role("link", name="Next page").click()
    expect(card("Hay 39")).to_be_in_viewport()
    page.go_back()
    expect(card("Hay 40")).to_be_in_viewport()

    card("Hay 90").click()
    expect(page.get_by_role("heading", name="Hay 90")).to_be_visible()
    page.go_back()
    expect(card("Hay 90")).to_be_in_viewport()
    expect(page.locator("#issue-91")).to_be_focused()

    for typed, found in (("13", 12), ("139", 1)):
        search.fill(typed)
        expect(page).to_have_url(f"/board?q={typed}&status=draft")
        expect(page.locator(".card .title", has_text=typed)).to_have_count(found)
    page.go_back()
    expect(search).to_have_value("")
    expect(card("Hay 90")).to_be_in_viewport()
    page.go_back()
    expect(status).to_have_value("")
    expect(page.locator(".board .card")).to_have_count(25)


def test_an_update_never_moves_a_button_under_the_pointer(workspace, page):
    def fail(title):
        workspace.finished(workspace.submit(prompt=title).id)

    def unread():
        return [item.title for item in workspace.inbox() if not item.read]

    workspace.agent(source="fail('No luck.')")
    workspace.runtime()
    fail("Aimed at")
    page.goto("/inbox")
    wait_until_live(page)
    button = page.get_by_role("button", name="Mark read")
    button.hover()
    place = button.bounding_box()

    fail("Newcomer")
    expect(page.get_by_text("Updates wait")).to_be_visible()
    assert button.bounding_box() == place
    page.mouse.down()
    page.mouse.up()
    expect(page.locator(".row")).to_contain_text(["Newcomer"])
    expect(page.locator(".row")).to_have_count(1)
    [left] = unread()
    assert "Newcomer" in left

    # The pointer now lies still, so the page follows. A click just as another button arrives does nothing.
    page.evaluate("() => { performance.now = () => 0 }")  # However slow the test is, the click is hasty.
    [dismissed] = [item.id for item in workspace.inbox() if item.read]
    workspace.client.inbox.MarkInboxItems(MarkInboxItemsRequest(all=True))
    expect(page.locator(".row")).to_have_count(0)
    workspace.client.inbox.MarkInboxItems(MarkInboxItemsRequest(items=[dismissed], unread=True))
    expect(page.locator(".row")).to_contain_text(["Aimed at"])
    page.mouse.down()
    page.mouse.up()
    expect(page.locator("#toast")).to_contain_text("nothing was done")
    assert len(unread()) == 1
