"""A form opens on the stored record, holds any value, sends only what changed, and carries the etag."""

import shlex

import pytest
from playwright.sync_api import expect

from taskyard.v1 import agent_pb2, workflow_pb2
from tests.web.browsers import request_sent, wait_until_live

CHECK = "echo lint\ntest -e built.txt"


def save(page):
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("alert")).to_have_text("Saved.")


def stored_agent(workspace):
    return workspace.client.agents.GetAgent(agent_pb2.GetAgentRequest(agent="coder")).agent


@pytest.fixture
def stored_workflow(workspace, page):
    """Opens a workflow in the editor, and gives a function that reads it from the store."""
    workspace.agent()
    review = {"agent": "coder", "prompt": "Mind\nthe tone.", "max_reviews": 5}
    nodes = [
        {"id": "plan", "agent": "coder", "check": CHECK, "review": review},
        {"id": "build", "agent": "coder", "needs": ["plan"]},
    ]
    workflow = {"name": "flow", "description": "One\nTwo", "nodes": nodes}
    workspace.client.workflows.CreateWorkflow(workflow_pb2.CreateWorkflowRequest(workflow=workflow))
    page.goto("/workflows/flow")
    getting = workflow_pb2.GetWorkflowRequest(workflow="flow")
    return lambda: workspace.client.workflows.GetWorkflow(getting).workflow


def test_a_keystroke_keeps_the_lines_of_a_check_and_a_description(page, stored_workflow):
    for label in ("Check", "Description"):
        page.get_by_label(label).press("Control+End")
        page.keyboard.type("x")
    save(page)
    assert (stored_workflow().nodes[0].check, stored_workflow().description) == (f"{CHECK}x", "One\nTwox")


def test_a_reviewer_that_is_switched_off_and_on_keeps_its_settings(page, stored_workflow):
    before = stored_workflow().nodes[0].review
    expect(page.get_by_label("What to look for")).to_have_value("Mind\nthe tone.")
    expect(page.get_by_label("Rejections")).to_have_value("5")
    page.get_by_role("combobox", name="Reviewer").select_option("")
    page.locator(".node", has_text="build").click()
    page.locator(".node", has_text="plan").click()
    page.get_by_role("combobox", name="Reviewer").select_option("coder")
    page.get_by_label("Retries").fill("0")
    save(page)
    assert stored_workflow().nodes[0].review == before

    page.get_by_role("combobox", name="Reviewer").select_option("")
    with page.expect_response("**/UpdateWorkflow"):
        save(page)
    assert not stored_workflow().nodes[0].HasField("review")


def test_a_node_id_that_is_taken_is_not_saved_and_edges_survive_it(page, stored_workflow):
    before, field = stored_workflow(), page.get_by_label("ID", exact=True)
    field.clear()
    field.press_sequentially("build")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("alert")).to_contain_text("Not saved")
    expect(field).to_have_attribute("aria-invalid", "true")
    assert stored_workflow() == before

    field.fill("builder")
    save(page)
    assert [(node.id, node.needs) for node in stored_workflow().nodes] == [
        ("builder", []),
        ("build", ["builder"]),
    ]


def test_an_edit_of_the_same_field_is_shown_before_it_can_be_replaced(workspace, page):
    workspace.create_issue("First")
    page.goto("/issues/1")
    page.get_by_role("button", name="Edit").click()
    page.get_by_label("Title").fill("Mine")
    workspace.cli("issue", "update", "1", "--title", "Theirs", "--priority", "7")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("alert")).to_contain_text("was edited after")
    expect(page.get_by_label("Title")).to_have_accessible_description(
        "Someone else has changed this to: Theirs"
    )
    assert workspace.issue("1").title == "Theirs"

    save(page)
    assert (workspace.issue("1").title, workspace.issue("1").priority) == ("Mine", 7)


def test_abandoned_text_does_not_return_and_only_the_change_is_sent(workspace, page):
    workspace.agent("another")
    workspace.agent()
    etag = workspace.create_issue("First", description="Keep\r\nthis.", assignee="coder").etag
    page.goto("/issues/1")
    page.get_by_role("button", name="Edit").click()
    page.get_by_label("Description").fill("Abandoned")
    page.get_by_role("dialog").get_by_role("button", name="Cancel").click()
    page.get_by_role("button", name="Edit").click()
    expect(page.get_by_label("Description")).to_have_value("Keep\nthis.")
    page.get_by_label("Title").fill("Second")
    with request_sent(page, "UpdateIssue") as sent:
        save(page)
    assert (sent["updateMask"], sent["etag"]) == ("title", etag)
    assert workspace.issue("1").description == "Keep\r\nthis."

    for _ in range(2):
        page.get_by_role("button", name="Assign").click()
        expect(page.get_by_role("combobox", name="Agent")).to_have_value("coder")
        page.get_by_role("combobox", name="Agent").select_option("another")
        page.keyboard.press("Escape")


def test_a_command_is_typed_as_in_a_shell_and_can_be_edited(workspace, page):
    page.goto("/agents")
    page.get_by_role("button", name="New agent").click()
    page.get_by_label("Name").fill("coder")
    page.get_by_role("combobox", name="Tool").select_option("command")
    command = page.get_by_role("textbox", name="Command")
    for typed, problem in [("", "needs a program"), ("say 'hi", "not closed"), ("make && test", "sh -c")]:
        command.fill(typed)
        page.get_by_role("button", name="Create agent").click()
        expect(page.locator(".field", has=command).locator(".problem")).to_contain_text(problem)
        expect(command).to_be_focused()
    line = """python3 "my agent.py" --say 'it'\\''s "so"' a\\ b ''"""
    command.fill(line)
    page.get_by_role("button", name="Create agent").click()
    page.get_by_role("button", name="Edit").click()
    assert stored_agent(workspace).command == shlex.split(line)
    command.press("End")
    page.keyboard.type(" --fast")
    save(page)
    assert stored_agent(workspace).command == [*shlex.split(line), "--fast"]


def test_reading_what_a_control_shows_gives_the_same_value(page):
    odd = [
        "plain",
        "",
        " spaced ",
        "two\nlines",
        '"quoted"',
        '"',
        "it's",
        "a=b",
        "back\\slash",
        "$X",
        "|",
        "é 語",
    ]
    values = [
        ("lines", odd),
        ("command", odd),
        ("pairs", dict(zip(odd, reversed(odd), strict=True))),
        *(("duration", each) for each in ("0.500s", "90s", "5400s", "172800s")),
        ("text", "one\r\ntwo\r\n"),
    ]
    there_and_back = """async (values) => {
        const script = document.querySelector("script[type=module][src]").src;
        const { NOTATIONS } = await import(new URL("notations.js", script));
        const box = document.createElement("textarea");
        return values.map(([name, value]) => {
            box.value = NOTATIONS[name].show(value);
            return [name, NOTATIONS[name].read(box.value, value)];
        });
    }"""
    wait_until_live(page)
    read = page.evaluate(there_and_back, [list(each) for each in values])
    assert read == [[name, "0.5s" if value == "0.500s" else value] for name, value in values]
