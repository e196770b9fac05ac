"""Drawing a workflow, and steering one."""

import pytest
from playwright.sync_api import expect

from taskyard.client.documents import read_documents
from taskyard.v1 import issue_pb2, workflow_pb2
from tests.support.waiting import eventually


def node(page, name):
    return page.locator(".node").filter(has=page.get_by_text(name, exact=True))


def draw_edge(page, source, target):
    # `drag_to` presses again if the graph is redrawn meanwhile, and Firefox ignores a second press.
    node(page, source).locator(".port").hover()
    page.mouse.down()
    node(page, target).hover()
    page.mouse.up()


def finished_downloads(folder):
    """A browser gives a file its last name, and its content, only when all of it has arrived."""
    return {each for each in folder.iterdir() if each.suffix in ("", ".yaml") and each.stat().st_size}


def test_draw_a_workflow_run_it_and_resume_it_from_error(workspace, page, downloads):
    planner = workspace.agent("planner")
    mended = workspace.folder / "mended"
    workspace.agent("builder", f"result('Built.') if read({str(mended)!r}) else fail('The build broke.')")
    workspace.runtime()

    page.goto("/workflows")
    page.get_by_role("link", name="Draw a workflow").click()
    expect(node(page, "step-1")).to_be_visible()
    form = page.get_by_role("form", name="Node")
    page.get_by_label("Name").fill("feature")
    form.get_by_label("ID").fill("plan")
    page.get_by_role("button", name="Add node").click()
    draw_edge(page, "plan", "step-2")
    form.get_by_label("ID").fill("build")
    form.get_by_role("combobox", name="Agent").select_option("builder")
    form.get_by_label("Retries").fill("0")
    page.get_by_role("button", name="Add node").click()
    form.get_by_role("checkbox", name="build").check()
    expect(page.locator(".edge")).to_have_count(2)
    page.get_by_role("button", name="Remove node").click()

    draw_edge(page, "build", "plan")
    expect(page.get_by_role("list", name="Problems")).to_contain_text("cycle")
    expect(page.locator(".node[aria-invalid=true]").first).to_be_visible()
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("alert")).to_contain_text("Not saved")
    form.get_by_role("checkbox", name="build").uncheck()
    expect(page.locator(".problems li")).to_have_count(0)

    # Firefox's driver announces no download that a script has made, so the test looks in the folder.
    earlier = set(downloads.iterdir())
    page.get_by_role("button", name="Export YAML").click()
    [file] = eventually(lambda: finished_downloads(downloads) - earlier)
    [document] = read_documents(file.read_bytes(), "feature.yaml")
    assert list(document.workflow.nodes) == [
        workflow_pb2.Node(id="plan", agent="planner"),
        workflow_pb2.Node(id="build", agent="builder", needs=["plan"], max_retries=0),
    ]

    page.get_by_role("button", name="Save").click()
    page.get_by_role("link", name="Run", exact=True).click()
    page.get_by_label("Title").fill("Ship it")
    page.get_by_role("button", name="Create issue").click()
    expect(page.locator("dd", has_text="3, paused")).to_be_visible()
    expect(page.locator("#issue-status")).to_have_text("Error")
    expect(node(page, "plan")).to_contain_text("Done")
    expect(node(page, "build")).to_contain_text("Failed")
    expect(page.locator("#step-build")).to_contain_text("The build broke.")

    mended.write_text("yes")
    page.get_by_role("button", name="Resume failed tasks").click()
    expect(node(page, "build")).to_contain_text("Done")
    expect(page.locator("#issue-status")).to_have_text("Completed")
    assert len(planner.runs) == 1


@pytest.fixture
def reviewed(workspace):
    """A workflow of a draft that a person reviews, and its publication."""
    script = workspace.agent(source="if run == 1: fail('Not yet.')\nwrite(f'{run}.txt', 'text')")
    review = {"by": "REVIEWER_PERSON", "prompt": "Mind the tone."}
    nodes = [
        {"id": "draft", "agent": "coder", "max_retries": 0, "review": review, "timeout": {"seconds": 90}},
        {"id": "publish", "agent": "coder", "needs": ["draft"]},
    ]
    workflow = {"name": "post", "nodes": nodes, "approval": True}
    workspace.client.workflows.CreateWorkflow(workflow_pb2.CreateWorkflowRequest(workflow=workflow))
    return script


def test_retry_reject_and_approve_a_step(workspace, page, reviewed):
    workspace.runtime()
    issue = {"title": "Write a post", "workflow": "post", "max_retries": 0}
    workspace.client.issues.CreateIssue(issue_pb2.CreateIssueRequest(issue=issue))
    page.goto("/issues/1")
    page.get_by_role("button", name="Start").click()
    page.get_by_role("button", name="Retry step").click()

    expect(node(page, "draft")).to_contain_text("Waiting review")
    page.locator("#step-draft").get_by_role("button", name="Request changes").click()
    page.get_by_role("dialog").get_by_role("textbox").fill("Shorter, please.")
    page.get_by_role("button", name="Send back").click()
    assert "Shorter, please." in reviewed.wait_for_run(3).prompt
    expect(page.locator(".task .status")).to_have_text(["Completed", "Completed", "Failed"])
    page.get_by_role("button", name="Approve step").click()

    expect(node(page, "publish")).to_contain_text("Done")
    node(page, "draft").click()
    expect(page.locator("#step-draft")).to_contain_text("Approved by")
    page.get_by_role("button", name="Approve", exact=True).click()
    expect(page.locator("#issue-status")).to_have_text("Completed")


def test_editing_keeps_what_the_editor_does_not_show(workspace, page, reviewed):
    def saved():
        return workspace.client.workflows.GetWorkflow(
            workflow_pb2.GetWorkflowRequest(workflow="post")
        ).workflow

    expected = saved()
    expected.nodes[0].check = "make test"
    del expected.nodes[1].needs[:]
    page.goto("/workflows/post")
    page.get_by_label("Check").fill("make test")
    page.locator(".edge .reach").click(force=True)  # a level line has no height, so it counts as hidden
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("alert")).to_have_text("Saved.")
    expected.etag = saved().etag
    assert saved() == expected
