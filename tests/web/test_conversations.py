"""Chats and the inbox."""

from playwright.sync_api import expect

from tests.web.stand_in import streaming_agent


def test_a_reply_streams_and_then_joins_the_chat(workspace, page):
    source = "stream('Hel'); stream('lo, '); gate(); stream('world.'); finish('Hello, world.')"
    script = streaming_agent(workspace, "helper", source)
    workspace.runtime()
    page.goto("/chats")
    page.get_by_role("button", name="Start a chat").click()
    page.get_by_label("Name").fill("planning")
    page.get_by_role("button", name="Create chat").click()
    page.wait_for_url("/chats/planning")
    page.get_by_role("textbox", name="Message").fill("Say hello")
    page.keyboard.press("Enter")

    expect(page.locator(".reply .text")).to_have_text("Hello, ")
    script.open()
    expect(page.locator(".comment .prose")).to_have_text(["Say hello", "Hello, world."])
    expect(page.locator(".reply")).to_have_count(0)


def test_a_question_arrives_in_the_inbox_and_is_answered_there(workspace, page):
    script = workspace.agent(source="if run == 1: taskyard('ask', 'Tabs or spaces?')\nelse: gate()")
    workspace.runtime()
    page.goto("/inbox")
    expect(page.get_by_text("Nothing needs you")).to_be_visible()
    workspace.create_issue(assignee="coder")

    question = page.locator(".row", has_text="Tabs or spaces?")
    question.get_by_role("button", name="Answer").click()
    expect(page.locator("#sidebar .count")).to_be_visible()
    page.get_by_label("Your answer").fill("Spaces.")
    page.get_by_role("button", name="Send answer").click()
    assert "Spaces." in script.wait_for_run(2).prompt
    expect(question).to_have_count(0)
    page.get_by_role("link", name="All", exact=True).click()
    expect(question.get_by_role("button", name="Mark unread")).to_be_visible()
