"""Pages say what happened, and offer only what will work."""

import re
from datetime import UTC, datetime

from playwright.sync_api import expect

from taskyard.v1 import autopilot_pb2, chat_pb2, issue_pb2, workflow_pb2


def test_a_steps_question_and_the_note_that_sent_it_back_are_shown_as_such(workspace, page):
    script = workspace.agent(source="if run == 1: taskyard('ask', 'Tabs or spaces?')\nwrite('a', str(run))")
    workspace.runtime()
    workflow = {"name": "flow", "nodes": [{"id": "a", "agent": "coder", "review": {"by": "REVIEWER_PERSON"}}]}
    workspace.client.workflows.CreateWorkflow(workflow_pb2.CreateWorkflowRequest(workflow=workflow))
    issue = {"title": "Indent", "workflow": "flow"}
    workspace.client.issues.CreateIssue(issue_pb2.CreateIssueRequest(issue=issue, start=True))
    page.goto("/issues/1")
    expect(page.locator("#step-a .status")).to_have_text("Waiting for an answer")
    expect(page.locator(".node")).to_contain_text("Waiting for an answer")
    expect(page.locator(".comment").get_by_role("button", name="Answer")).to_be_visible()

    page.goto("/inbox?all=1")
    question = page.locator(".row", has_text="Tabs or spaces?")
    question.get_by_role("button", name="Mark read").click()
    expect(question.get_by_role("button", name="Mark unread")).to_be_visible()
    question.get_by_role("button", name="Answer").click()
    page.get_by_label("Your answer").fill("Spaces.")
    page.get_by_role("button", name="Send answer").click()
    assert "Spaces." in script.wait_for_run(2).prompt
    expect(question.get_by_role("button", name="Answer")).to_have_count(0)

    page.goto("/issues/1")
    page.locator("#step-a").get_by_role("button", name="Request changes").click()
    page.get_by_role("dialog").get_by_role("textbox").fill("Four of them.")
    page.get_by_role("button", name="Send back").click()
    expect(page.locator(".comment", has_text="Sent step a back")).to_contain_text("Four of them.")
    expect(page.locator(".task .status")).to_have_text(["Completed"] * 3)
    expect(page.get_by_role("button", name="Retry")).to_have_count(3)
    page.get_by_role("button", name="Approve step").click()
    expect(page.locator("#issue-status")).to_have_text("Completed")
    expect(page.get_by_role("button", name="Retry")).to_have_count(0)  # A step that is done cannot be rerun.
    page.goto(f"/tasks/{workspace.tasks()[0].id}")
    expect(page.get_by_role("button", name="Retry")).to_have_count(0)


def test_messages_typed_in_a_rush_stay_apart_and_a_cancelled_reply_leaves_a_trace(workspace, page):
    workspace.agent()
    workspace.client.chats.CreateChat(chat_pb2.CreateChatRequest(chat={"name": "talk", "agent": "coder"}))
    page.goto("/chats/talk")
    page.get_by_role("textbox", name="Message").focus()
    page.keyboard.type("first\nand also\n")
    expect(page.locator(".comment .prose")).to_have_text(["first", "and also"])
    page.locator(".reply").get_by_role("button", name="Cancel").click()
    expect(page.locator(".comment.system")).to_contain_text("coder's reply was stopped. It was cancelled by")


def test_a_lone_task_is_retried_and_usage_has_days_titles_and_work_without_an_issue(workspace, page):
    workspace.agent(source="usage(1000, 0)\nif run == 1: fail('No luck.')")
    workspace.runtime()
    first = workspace.submit(prompt="Sweep\nup", repositories=[{"url": str(workspace.repository())}])
    page.goto(f"/tasks/{first.id}")
    page.get_by_role("button", name="Retry").click()
    expect(page.get_by_label("Properties")).to_contain_text("Completed")
    [second] = [workspace.task(task.id) for task in workspace.tasks() if task.id != first.id]
    assert (second.prompt, second.repositories) == (first.prompt, first.repositories)

    workspace.settled(workspace.create_issue("Mend the roof", assignee="coder").id)
    page.goto("/usage")
    rows = [re.compile(r"#1 Mend the roof\s*1\s*1k"), re.compile(r"Work without an issue\s*2\s*2k")]
    expect(page.locator("#by-issue tr:has(td)")).to_have_text(rows)
    expect(page.locator("#by-day tr:has(td)").first).to_contain_text(f"{datetime.now(UTC):%Y-%m}")
    assert sum(map(int, page.locator("#by-day td:nth-child(2)").all_inner_texts())) == 3
    assert page.locator("#by-issue rect").first.get_attribute("width") == "50.0%"


def test_a_schedule_starts_in_the_browsers_zone_and_its_times_name_theirs(workspace, open_console):
    workspace.agent()
    page = open_console(workspace, timezone_id="Asia/Tokyo", locale="en-US")
    page.goto("/autopilots")
    page.get_by_role("button", name="New autopilot").click()
    for label, value in {"Name": "morning", "Prompt": "Sort.", "Schedule": "0 9 * * *"}.items():
        page.get_by_role("textbox", name=label).first.fill(value)
    page.get_by_role("button", name="Create autopilot").click()
    expect(page.locator("#next-times local-time")).to_have_text([re.compile(r"9:00\sAM GMT\+9")] * 3)
    stored = workspace.client.autopilots.GetAutopilot(autopilot_pb2.GetAutopilotRequest(autopilot="morning"))
    assert stored.autopilot.timezone == "Asia/Tokyo"


def test_an_issue_shows_its_links_as_lists_and_a_graph_and_is_found_by_number_or_words(workspace, page):
    workspace.agent(paused=True)
    workspace.create_issue("Design the schema", assignee="coder")
    workspace.create_issue("Build the API", assignee="coder", after=[1])
    workspace.create_issue("Write the client", after=[2])
    workspace.create_issue("Unrelated")
    page.goto("/issues/2")
    expect(page.locator("#blockers .row")).to_have_text(re.compile("#1 Design the schema.*Waited for", re.S))
    expect(page.locator("#dependents .row")).to_contain_text("#3 Write the client")
    page.get_by_role("link", name="Add sub-issue").click()
    page.get_by_label("Title").fill("Add paging")
    page.get_by_role("button", name="Create issue").click()
    page.locator("#issue-parent a").click()
    expect(page.locator("#sub-issues .row")).to_contain_text("#5 Add paging")

    page.goto("/issues/3")
    page.get_by_role("link", name="Graph").click()
    names = ["#1 Design the schema", "#2 Build the API", "#3 Write the client", "#5 Add paging"]
    expect(page.locator(".node strong")).to_have_text(names)
    expect(page.locator(".node").nth(1)).to_have_attribute("title", re.compile("Blocked. Needs #1, #5"))
    expect(page.locator(".edge")).to_have_count(3)
    page.get_by_role("link", name="Design the schema").click()
    expect(page.get_by_role("heading", name="Design the schema")).to_be_visible()

    page.goto("/board")
    for typed, found in (("#4", "Unrelated"), ("schema design", "Design the schema")):
        page.get_by_label("Search issues").fill(typed)
        expect(page.locator(".card .title")).to_have_text([found])
