"""Text stays text, tokens stay secret, and viewers only look."""

from playwright.sync_api import expect

from taskyard.v1 import autopilot_pb2, chat_pb2, comment_pb2, workflow_pb2
from tests.web.browsers import wait_until_live
from tests.web.stand_in import streaming_agent

MARKUP = "\"'></textarea><script>window.ran = 1</script><img src=x onerror='window.ran = 1'>"


def fill(workspace, text):
    """Put `text` in every kind of record, and return the address of each page that shows it."""
    source = f"""
        stream({text!r}); use({text!r}, {text!r}, command={text!r})
        write("page.html", {text!r}); write("<img src=x>.txt", {text!r}); finish({text!r})
    """
    streaming_agent(workspace, "coder", source)
    workspace.create_agent("other", provider="command", command=["true"], description=text, instructions=text)
    workspace.runtime()
    client = workspace.client
    workspace.settled(workspace.create_issue(text, description=text, assignee="coder").id)
    client.chats.CreateChat(chat_pb2.CreateChatRequest(chat={"name": "talk", "topic": text}))
    for thread in ({"issue": "1"}, {"chat": "talk"}):
        note = comment_pb2.CreateCommentRequest(body=text, kind="COMMENT_KIND_NOTE", **thread)
        client.comments.CreateComment(note)
    workflow = {"name": "flow", "description": text, "nodes": [{"id": "a", "agent": "coder", "prompt": text}]}
    client.workflows.CreateWorkflow(workflow_pb2.CreateWorkflowRequest(workflow=workflow))
    autopilot = {"name": "pilot", "agent": "coder", "prompt": text}
    client.autopilots.CreateAutopilot(autopilot_pb2.CreateAutopilotRequest(autopilot=autopilot))
    task = f"/tasks/{workspace.tasks()[0].id}"
    lists = ["/", "/board", "/inbox", "/tasks", "/agents", "/workflows", "/chats"]
    return [
        *lists,
        "/issues/1",
        "/issues/1/changes",
        task,
        f"{task}/changes",
        "/chats/talk",
        "/autopilots/pilot",
    ]


def test_script_tags_stay_text_in_titles_comments_logs_and_diffs(workspace, page):
    def expect_text(selector):
        expect(page.locator(selector).first).to_contain_text("<script>window.ran = 1</script>")
        assert page.locator("main :is(script, img)").count() == 0
        assert page.evaluate("window.ran") is None

    for address in fill(workspace, MARKUP):
        page.goto(address)
        expect_text("#content")
    page.goto("/issues/1")
    for selector in ("h1", ".comment.agent", ".comment.person", "task-transcript .text", ".tool summary"):
        expect_text(selector)
    page.goto("/issues/1/changes")
    expect(page.locator(".diff .path")).to_have_text(["<img src=x>.txt", "page.html"])
    expect_text(".diff:last-child .added")
    page.goto("/workflows/flow")
    expect(page.get_by_label("Prompt")).to_have_value(MARKUP)


def test_markdown_makes_no_script_link_and_loads_no_image(workspace, page):
    description = (
        "[a](javascript:alert(1)) [b](data:text/html,x) ![c](http://127.0.0.1/c.png)\n```py\nimport x\n```"
    )
    workspace.create_issue(description=description)
    page.goto("/issues/1")
    expect(page.locator(".prose a")).to_have_text(["c"])
    expect(page.locator(".prose img")).to_have_count(0)
    expect(page.locator(".prose pre .t-kn")).to_have_text("import")


def test_a_viewer_is_offered_nothing_that_changes(workspace, open_console):
    addresses = fill(workspace, "Plain words")
    page = open_console(workspace, workspace.cluster.create_token(workspace.name, "viewer"))
    for address in [*addresses, "/new/issue", "/runtimes", "/autopilots", "/workflows/flow"]:
        assert page.goto(address).ok
        assert page.locator("[data-rpc], [data-does=save], main [data-opens]").count() == 0, address
    expect(page.get_by_label("Prompt")).to_be_disabled()


def test_the_token_leaves_no_trace_that_scripts_or_history_can_read(workspace, page):
    assert page.evaluate("document.cookie") == ""
    history = page.evaluate("navigation.entries().map((entry) => entry.url)")
    assert history
    assert not [address for address in history if workspace.token in address]
    assert workspace.token not in workspace.cluster.gateway.log


def test_a_pasted_token_signs_in_and_returns_only_to_our_own_pages(workspace, page):
    page.get_by_role("button", name="Sign out").click()
    page.wait_for_url("/login")
    page.goto("/runtimes")
    page.get_by_label("Token").fill("a-wrong-token")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("token")
    page.get_by_label("Token").fill(workspace.token)
    page.keyboard.press("Enter")
    wait_until_live(page)
    expect(page).to_have_url("/runtimes")
    page.goto(f"/login?next=//elsewhere.invalid#token={workspace.token}", wait_until="commit")
    expect(page).to_have_url("/")
