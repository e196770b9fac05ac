"""The board, and an issue from its filing to its approval."""

import re

import pytest
from playwright.sync_api import expect

from taskyard.v1 import issue_pb2
from tests.web.browsers import wait_until_live
from tests.web.stand_in import streaming_agent


@pytest.mark.both_browsers
def test_create_an_issue_watch_it_finish_and_approve_its_diff(workspace, page, open_console):
    repository = workspace.repository(files={"add.py": "def add(a, b):\n    return a - b\n"})
    source = """
        stream("Reading the code.")
        use("bash", "1 failed", command="pytest -q")
        gate()
        write("add.py", "def add(a, b):\\n    return a + b\\n")
        finish("Fixed the **sign**.")
    """
    script = streaming_agent(workspace, "coder", source)
    workspace.runtime()
    board = open_console(workspace)
    board.goto("/board")
    page.bring_to_front()
    page.goto("/board")

    page.get_by_role("link", name="Create the first issue").click()
    page.get_by_label("Title").fill("Fix add")
    page.get_by_label("Description").fill("It *subtracts*.")
    page.get_by_label("Repository").fill(str(repository.path))
    page.get_by_role("button", name="Create issue").click()
    expect(page.locator(".prose em")).to_have_text("subtracts")
    expect(board.locator("#column-in_progress")).to_contain_text("Fix add")

    transcript = page.get_by_role("log", name="Transcript")
    expect(transcript).to_contain_text("1 failed")
    expect(transcript.get_by_text("1 failed")).to_be_hidden()
    transcript.get_by_text("pytest -q", exact=True).click()
    page.get_by_label("Message").fill("A half-written comment")
    script.open()
    expect(page.locator(".comment .prose strong")).to_have_text("sign")
    expect(board.locator("#column-review_pending")).to_contain_text("Fix add")
    expect(transcript.get_by_text("1 failed")).to_be_visible()
    expect(page.get_by_label("Message")).to_be_focused()
    expect(page.get_by_label("Message")).to_have_value("A half-written comment")

    page.get_by_role("link", name="See what changed").click()
    expect(page.locator(".diff .removed td")).to_have_text(["2", "", "-", "return a - b"])
    expect(page.locator(".diff .added td")).to_have_text(["", "2", "+", "return a + b"])
    expect(page.locator(".diff .added .t-k")).to_have_text("return")
    assert "+    return a + b" in page.request.get("/issues/1/changes.diff").text()
    page.get_by_role("button", name="Approve").click()
    expect(board.locator("#column-completed")).to_contain_text("Fix add")


def test_retry_and_cancel_from_a_row(workspace, page):
    script = workspace.agent(source="usage(1000, 200)\nif run == 1: fail('No luck.')\nif run == 2: gate()")
    workspace.runtime()
    issue = workspace.create_issue(assignee="coder")
    page.goto("/issues/1")
    latest = page.locator(".task .run").first
    expect(latest).to_contain_text(re.compile(r"Failed.*Assignment.*coder.*1.*1.2k tokens.*No luck", re.S))

    latest.get_by_role("button", name="Retry").click()
    expect(latest).to_contain_text(re.compile("Running.*Rerun", re.S))
    script.wait_at()
    latest.get_by_role("button", name="Cancel").click()
    expect(latest).to_contain_text("Cancelled")
    page.locator(".task .run").last.get_by_role("button", name="Retry").click()
    expect(page.locator(".task .status")).to_have_text(["Completed", "Cancelled", "Failed"])
    expect(page.locator("#issue-status")).to_have_text("Review pending")

    page.get_by_role("button", name="Request changes").click()
    page.get_by_label("What should change?").fill("Add a test.")
    page.get_by_role("button", name="Send back").click()
    assert "Add a test." in script.wait_for_run(4).prompt
    assert workspace.settled(issue.id).status == issue_pb2.ISSUE_STATUS_REVIEW_PENDING


def test_the_comment_box_completes_names(workspace, page):
    for name in ("coder", "reader", "reviewer"):
        workspace.agent(name)
    workspace.create_issue()
    page.goto("/issues/1")
    box = page.get_by_label("Message")
    box.press_sequentially("Ask @Re")
    expect(page.get_by_role("listbox").get_by_role("option")).to_have_text(["reader", "reviewer"])
    box.press("ArrowDown")
    box.press("Enter")
    box.press_sequentially("and @nobody")
    box.press("Control+Enter")
    expect(page.locator(".comment .prose").first).to_have_text("Ask @reviewer and @nobody")
    expect(page.get_by_role("alert")).to_contain_text("nobody")
    expect(box).to_have_value("")
    assert [task.agent for task in workspace.tasks()] == ["reviewer"]


def test_a_refused_form_says_why_and_keeps_its_text(page):
    page.goto("/new/issue")
    page.get_by_label("Title").fill("Keep me")
    page.get_by_label("Repository").fill("unheard-of")
    page.get_by_role("button", name="Create issue").click()
    expect(page.get_by_role("alert")).to_contain_text("unheard-of")
    expect(page.get_by_label("Title")).to_have_value("Keep me")


def test_the_board_searches_filters_and_pages(workspace, page):
    workspace.agent()
    workspace.create_issue("The needle", assignee="coder")
    for number in range(102):
        workspace.create_issue(f"Hay {number}")
    page.goto("/board")
    cards = page.locator(".card .title")
    expect(page.locator("#column-draft h2")).to_contain_text("102")

    page.get_by_label("Search issues").fill("NEEDLE")
    expect(cards).to_have_text(["The needle"])
    page.get_by_label("Search issues").fill("no such words")
    page.get_by_role("link", name="Clear the filters").click()
    wait_until_live(page)
    page.get_by_role("combobox", name="Agent").select_option("coder")
    expect(cards).to_have_text(["The needle"])
    page.get_by_role("combobox", name="Agent").select_option("")
    page.get_by_role("link", name="Show all 102").click()
    page.get_by_role("link", name="Next page").click()
    expect(cards).to_have_text(["Hay 1", "Hay 0"])


def test_a_long_transcript_opens_at_its_end_and_goes_back(workspace, page):
    workspace.agent(source="for n in range(500): say(f'line {n}')")
    workspace.runtime()
    page.goto(f"/tasks/{workspace.finished(workspace.submit().id).id}")
    transcript = page.get_by_role("log", name="Transcript")
    expect(transcript.get_by_text("line 499", exact=True)).to_be_in_viewport()
    expect(transcript.get_by_text("line 0", exact=True)).to_have_count(0)
    transcript.get_by_role("button", name="Show earlier").click()
    expect(transcript.locator("p.text")).to_have_text([f"line {n}" for n in range(500)])
