"""Pasting, dropping and picking files, and what a browser makes of them afterwards."""

import pytest
from playwright.sync_api import expect

from taskyard.core import limits
from taskyard.v1.comment_pb2 import ListCommentsRequest
from taskyard.v1.issue_pb2 import CreateIssueRequest
from tests.support.pictures import PNG
from tests.support.waiting import eventually
from tests.web.browsers import wait_until_live

DRAWING = b"""<svg xmlns="http://www.w3.org/2000/svg" onload="localStorage.ran = 'yes'"/>"""
ODD_NAME = "<img src=x onerror=alert(1)>.svg"

# Playwright can neither drag from the desktop nor put a file on the clipboard, so this makes their events.
_HAND_OVER = """(target, [type, name, bytes, size]) => {
  const transfer = new DataTransfer();
  transfer.items.add(new File([new Uint8Array(bytes), new Uint8Array(size)], name));
  const event = new Event(type, {bubbles: true, cancelable: true});
  target.dispatchEvent(Object.assign(event, {clipboardData: transfer, dataTransfer: transfer}));
}"""


def hand_over(target, event, name, data=b"", *, zeros=0):
    target.evaluate(_HAND_OVER, [event, name, list(data), zeros])


@pytest.mark.both_browsers
def test_files_are_pasted_and_dropped_and_one_that_is_too_large_costs_no_draft(workspace, page):
    waiting = page.get_by_role("list", name="Files to attach").locator(".clip")
    page.goto("/new/issue")
    expect(page.get_by_text("Up to 10 MiB each")).to_be_visible()
    page.get_by_label("Title").fill("The shed is red")
    hand_over(page.get_by_label("Description"), "paste", "shed.png", PNG)
    hand_over(page.locator("body"), "drop", "film.mov", zeros=limits.ATTACHMENT_BYTES + 1)
    expect(page.get_by_text("“film.mov” was not attached. It is over the limit of 10 MiB.")).to_be_visible()
    expect(waiting).to_have_text(["shed.png"])
    page.get_by_role("button", name="Create issue").click()

    expect(page.get_by_role("heading", name="The shed is red")).to_be_visible()
    expect(page.locator(".attachments img")).to_have_js_property("naturalWidth", 2)
    wait_until_live(page)
    box = page.get_by_role("textbox", name="Message")
    hand_over(box, "drop", "wrong.txt", b"wrong")
    hand_over(box, "paste", ODD_NAME, DRAWING)
    page.get_by_role("button", name="Remove wrong.txt").click()
    expect(waiting).to_have_text([ODD_NAME])
    page.get_by_role("link", name="Changes").click()
    page.get_by_role("link", name="Activity", exact=True).click()
    expect(waiting).to_have_text([ODD_NAME])
    page.get_by_role("button", name="Send", exact=True).click()

    expect(page.locator(".comment .attachments a")).to_have_text([ODD_NAME])
    expect(page.locator(".comment img")).to_have_count(0)
    expect(waiting).to_have_count(0)
    [comment] = workspace.client.comments.ListComments(ListCommentsRequest(issue="1")).comments
    [drawing] = comment.attachments
    assert workspace.client.download_attachment(drawing.id)[1] == DRAWING

    page.once("dialog", lambda question: question.accept())
    page.locator(".comment").get_by_role("button", name="Delete file").click()
    expect(page.locator(".attachments a")).to_have_text(["shed.png"])


def test_the_keyboard_picks_a_file_which_a_message_waits_for_and_a_refusal_gives_back(workspace, page):
    (notes := workspace.folder / "notes.txt").write_text("Green.")
    page.goto(f"/issues/{workspace.create_issue().number}")
    box, held = page.get_by_role("textbox", name="Message"), []
    page.route("**/api/attachments?*", lambda route: held.append(route))
    page.route("**/CreateComment", lambda route: route.abort(), times=1)
    box.fill("See the notes.")
    with page.expect_file_chooser() as chooser:
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
    chooser.value.set_files(notes)
    box.press("Control+Enter")
    expect(page.get_by_text("Uploading…")).to_be_visible()
    expect(box).to_have_value("See the notes.")
    eventually(lambda: page.title() and held)[0].continue_()  # Routes are handled only during a call.

    expect(page.get_by_text("Cannot reach Taskyard")).to_be_visible()
    expect(box).to_have_value("See the notes.")
    expect(page.get_by_role("button", name="Remove notes.txt")).to_be_visible()
    box.press("Control+Enter")
    expect(page.locator(".comment .attachments a")).to_have_text(["notes.txt"])


def test_a_drawing_with_a_script_is_saved_and_never_shown(workspace, page):
    (path := workspace.folder / "drawing.svg").write_bytes(DRAWING)
    uploads = [workspace.client.upload_attachment(path).id]
    workspace.client.issues.CreateIssue(CreateIssueRequest(issue={"title": "Look"}, attachment_ids=uploads))
    page.goto("/issues/1")
    with page.expect_download() as download:
        page.get_by_role("link", name="drawing.svg").click()
    assert (download.value.suggested_filename, download.value.path().read_bytes()) == (path.name, DRAWING)
    assert page.url.endswith("/issues/1")
    assert page.evaluate("localStorage.ran") is None
