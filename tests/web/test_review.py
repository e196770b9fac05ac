"""Reviewing on the Changes page: comments on lines, verdicts, and work that moves on meanwhile."""

import pytest
from playwright.sync_api import expect

from taskyard.v1 import comment_pb2, issue_pb2
from taskyard.v1.workflow_pb2 import CreateWorkflowRequest
from tests.web.browsers import wait_until_live
from tests.web.test_changes import file_named, reviewed_issue

SUMS = "def add(a, b):\n    return a - b\n" + "\n" * 20 + "def last():\n    pass\n"


@pytest.mark.both_browsers
def test_comments_on_lines_go_back_as_one_request_and_the_next_review_shows_only_what_is_new(workspace, page):
    source = """
        if run == 1:
            write("sums.py", read("sums.py").replace("return a - b", "# Adds.\\n    return a + b"))
            write("notes.txt", "first\\n"); write("stray.txt", "oops\\n")
        else:
            gate()
            write("sums.py", read("sums.py").replace("pass", "return 1")); git("rm", "stray.txt")
    """
    script, _ = reviewed_issue(workspace, source, {"sums.py": SUMS}, check="true")
    page.goto("/issues/1/changes")
    sums, facts = file_named(page, "sums.py"), page.locator("#facts [data-holds=true]")
    expect(sums.locator("mark")).to_have_text(["-", "+"])  # The new line between them is passed over.
    expect(facts).to_contain_text(["Run ended", "Checks passed"])

    sums.get_by_role("button", name="Comment on line 1").focus()
    for key in ("ArrowDown", "Enter"):
        page.keyboard.press(key)
    page.keyboard.type("Why was @this wrong?")
    page.get_by_role("button", name="Split").click()
    expect(sums.locator("tr:has(td.removed) .code")).to_have_text(["return a - b", "return a + b"])
    file_named(page, "stray.txt").get_by_role("button", name="Comment on line 1").click()
    page.keyboard.type("Delete this.")
    page.reload()
    expect(page.get_by_role("button", name="Split")).to_have_attribute("aria-pressed", "true")
    expect(sums.get_by_label("Your comment on removed line 2")).to_have_value("Why was @this wrong?")

    page.get_by_role("button", name="Request changes 2").click()
    page.get_by_label("What should change?").fill("Nearly there.")
    page.get_by_role("button", name="Send back").click()
    expect(page.locator("#verdict")).to_contain_text("Sent back.")
    expect(page.locator("tr.note")).to_have_count(0)
    assert (
        "Nearly there.\n\n`stray.txt`, line 1:\n```\noops\n```\nDelete this.\n\n"
        "`sums.py`, removed line 2:\n```\n    return a - b\n```\nWhy was @this wrong?"
    ) in script.wait_for_run(2).prompt

    script.open()
    page.get_by_role("button", name="Show the new changes").click()
    expect(page.locator(".diff .path")).to_have_text(["notes.txt", "sums.py"])
    page.get_by_role("link", name="Since my last review").click()
    expect(page.locator(".diff .path")).to_have_text(["stray.txt", "sums.py"])
    expect(page.locator(".diff .code:is(.removed, .added)")).to_have_text(["oops", "pass", "return 1"])
    expect(sums.get_by_role("button", name="Comment on line 25")).to_be_visible()
    page.get_by_role("button", name="Approve").click()
    expect(page.locator("#verdict")).to_contain_text("Approved by")
    expect(facts).to_contain_text(["Run ended", "Checks passed", "Approved"])
    assert len(workspace.tasks()) == 2


@pytest.mark.both_browsers
def test_a_new_commit_is_announced_and_never_swapped_in(workspace, page):
    reviewed_issue(workspace, "write(f'file-{run}', 'text\\n')")
    page.goto("/issues/1/changes")
    wait_until_live(page)
    approve = page.get_by_role("button", name="Approve")
    place = approve.bounding_box()

    workspace.client.comments.CreateComment(comment_pb2.CreateCommentRequest(issue="1", body="One more."))
    newer = workspace.settled("1")
    expect(page.locator("#verdict")).to_contain_text("There are newer changes.")
    expect(approve).to_be_disabled()
    assert approve.bounding_box() == place
    expect(page.locator(".diff .path")).to_have_text(["file-1"])
    assert (
        "file-2" not in page.request.get(page.get_by_text("Download the patch").get_attribute("href")).text()
    )

    page.get_by_role("button", name="Show the new changes").click()
    expect(file_named(page, "file-2").locator(".added")).to_be_visible()
    approve.click()
    expect(page.locator("#verdict")).to_contain_text("Approved")
    assert workspace.settled("1").approval.commit == newer.work.commit


def test_a_step_is_sent_back_and_approved_beside_its_diff(workspace, page):
    script = workspace.agent(source="write('plan.md', f'Plan {run}\\n')")
    workspace.runtime()
    nodes = [{"id": "plan", "agent": "coder", "review": {"by": "REVIEWER_PERSON"}}]
    workspace.client.workflows.CreateWorkflow(
        CreateWorkflowRequest(workflow={"name": "flow", "nodes": nodes})
    )
    workspace.client.issues.CreateIssue(
        issue_pb2.CreateIssueRequest(issue={"title": "A", "workflow": "flow"}, start=True)
    )
    workspace.settled("1")
    page.goto(f"/tasks/{workspace.tasks()[0].id}/changes")
    page.get_by_role("button", name="Comment on line 1").click()
    page.keyboard.type("Say more.")
    page.get_by_role("button", name="Request changes").click()
    page.get_by_role("button", name="Send back").click()
    assert "Plan 1\n```\nSay more." in script.wait_for_run(2).prompt

    workspace.settled("1")
    page.goto(f"/tasks/{workspace.tasks()[-1].id}/changes")
    page.get_by_role("button", name="Approve step").click()
    expect(page.locator("#verdict")).to_contain_text("Step plan: done.")
