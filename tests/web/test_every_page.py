"""Every page and dialog passes axe-core, in light on a desktop and in dark on a phone, and fits the phone.

The pages are found by following links, so a new one is checked without being listed here.
"""

from urllib.parse import urlsplit

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from taskyard.gateway.console import ROUTES
from taskyard.v1 import comment_pb2, issue_pb2, takeover_pb2, task_pb2, workflow_pb2
from tests.support.waiting import eventually
from tests.web.records import store_named_records, store_sample
from tests.web.stand_in import streaming_agent

DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 844}
LONG = "unbroken" * 30
# These give files, redirects or parts of pages. The dialogs of /forms are opened from their buttons.
NOT_PAGES = (".diff", "/lines", ":path}", "/forms/{kind}", "/login/provider", "/login/callback")
# The same route shows quite different things at these addresses, or no link leads to them.
START = ["/", "/board?status=todo", "/inbox?all=1", "/new/workflow", *(f"/issues/{each}" for each in "12356")]
START += ["/workspaces", "/login", "/login/terminal?key=abcdef", "/issues/404"]

_AXE = Axe().axe_script
_VIOLATIONS = """async ([scope, options]) => {
    const { violations } = await axe.run(scope, { ...options, resultTypes: ["violations"], preload: false });
    const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
    return serious.flatMap(({ id, nodes }) =>
        nodes.slice(0, 3).map(({ target, failureSummary }) => `${id} at ${target}: ${failureSummary}`));
}"""
_OVERFLOW = """(scope) => Math.max(...[...document.querySelectorAll(`html, .bar, #content, ${scope}`)].map(
    (box) => box.scrollWidth - box.clientWidth))"""
# A layout changes no name and no role, so the second look runs only the rules that depend on it.
_BY_LOOKS = [
    "color-contrast",
    "link-in-text-block",
    "scrollable-region-focusable",
    "link-name",
    "button-name",
]


def fill(workspace):
    """Put the workspace in as many states as pages show, with text that is hard to fit."""
    client = workspace.client
    store_named_records(workspace)
    for kind in ("repository", "notifier", "autopilot", "chat", "price"):
        store_sample(workspace, kind)
    source = f"""
        stream({LONG!r}); use("bash", "ok", command={LONG!r})
        write("add.py", "# Adds.\\ndef add(a, b=1):\\n    return a + b or 'none'\\n"); finish({LONG!r})
    """
    streaming_agent(workspace, "writer", source)
    workspace.agent("asker", "usage(1000, 200); taskyard('ask', 'Tabs or spaces?')")
    workspace.agent("unlucky", "fail('No luck.')")
    slow = workspace.agent("slow", "gate()")
    workspace.runtime(slots=4)
    repositories = [
        {"url": str(workspace.repository(files={"add.py": "def add(a, b):\n    return a - b\n"}))}
    ]
    description = f"See [the guide](https://example.com) and `{LONG}`."
    workspace.create_issue(LONG, description=description, assignee="writer", repositories=repositories)
    nodes = [{"id": "ask", "agent": "asker"}, {"id": "write", "agent": "writer", "needs": ["ask"]}]
    workflow = {"name": "flow", "nodes": nodes}
    client.workflows.CreateWorkflow(workflow_pb2.CreateWorkflowRequest(workflow=workflow))
    client.issues.CreateIssue(
        issue_pb2.CreateIssueRequest(issue={"title": "Ask", "workflow": "flow"}, start=True)
    )
    workspace.create_issue("Try", tries=["writer", "unlucky"], repositories=repositories)
    workspace.create_issue("Follow", assignee="writer", after=[1], labels=["bug"], priority=10)
    workspace.create_issue("Held", assignee="writer", repositories=repositories)
    workspace.create_issue("Live", assignee="slow", repositories=repositories)
    workspace.submit("unlucky")
    client.comments.CreateComment(
        comment_pb2.CreateCommentRequest(issue="1", body=LONG, kind="COMMENT_KIND_NOTE")
    )
    eventually(lambda: sum(task.HasField("end_time") for task in workspace.tasks()) == 6)
    client.takeovers.TakeIssue(takeover_pb2.TakeIssueRequest(issue="5", clone=LONG))
    client.tasks.SteerTask(task_pb2.SteerTaskRequest(task=slow.wait_at().task_id, text=LONG))


def route_of(address):
    """The path of the route that serves an address. Each tab of the settings counts as a route of its own."""
    path = urlsplit(address).path
    found = next((route.path for route in ROUTES if route.path_regex.match(path)), "")
    return path if found == "/settings/{tab}" else found


def faults_of(page, scope):
    """What is wrong with the part of the page that a selector names."""
    faults = []
    for size, scheme, options in ((DESKTOP, "light", {}), (PHONE, "dark", {"runOnly": _BY_LOOKS})):
        page.set_viewport_size(size)
        page.evaluate("(scheme) => { document.documentElement.dataset.theme = scheme }", scheme)
        faults += [f"{scheme}: {each}" for each in page.evaluate(_VIOLATIONS, [scope, options])]
    if overflow := page.evaluate(_OVERFLOW, scope):
        faults.append(f"{overflow} px too wide for a phone")
    return faults


def faults_of_dialogs(page, seen):
    """Open, with the keyboard, each dialog of the page that is of a kind not yet `seen`."""
    faults = []
    for button in page.locator("main :is([data-opens], [data-form]):enabled:visible").element_handles():
        kind = button.evaluate(
            "({ dataset }) => (dataset.opens ?? dataset.form).replace(/[?].*|-\\w{32}/, '')"
        )
        if kind in seen:
            continue
        seen.add(kind)
        button.press("Enter")
        expect(page.locator("dialog[open]")).to_be_visible()
        faults += [f"dialog {kind}: {each}" for each in faults_of(page, "dialog[open]")]
        page.keyboard.press("Escape")
        expect(page.locator("dialog[open]")).to_have_count(0)
        if not button.evaluate("(button) => button === document.activeElement"):
            faults.append(f"dialog {kind}: the focus does not return to its button")
    return faults


@pytest.mark.timeout(600)  # It looks at some sixty pages and dialogs, twice each.
def test_every_page_and_dialog_passes_axe_and_fits_a_phone(cluster, workspace, open_console):
    fill(workspace)
    page = open_console(workspace, cluster.operator_token)
    page.goto("/workspaces")
    page.locator(f"button[value={workspace.name}]").click()
    expect(page.locator("#app")).to_have_attribute("data-workspace", workspace.name)
    addresses, dialogs, faults = list(START), set(), []
    reached = set(map(route_of, START))
    for address in addresses:  # The list grows as links are found.
        page.goto(address)
        if page.locator("#app[data-watch]").count():
            expect(page.locator("html")).to_have_attribute("data-connection", "live")
        page.evaluate(_AXE)
        faults += [
            f"{address}: {each}" for each in faults_of(page, "html") + faults_of_dialogs(page, dialogs)
        ]
        for link in page.locator("a[href^='/']").evaluate_all(
            "(all) => all.map((a) => a.getAttribute('href'))"
        ):
            if (route := route_of(link)) and route not in reached and not route.endswith(NOT_PAGES):
                reached.add(route)
                addresses.append(link)

    page.goto("/issues/1/changes")
    page.get_by_role("button", name="Split").click()
    expect(page.locator(".diff .absent").first).to_be_attached()
    page.get_by_role("button", name="Comment on line 1").click()
    page.locator("tr.note textarea").fill(LONG)
    page.evaluate(_AXE)
    faults += [f"a comment on a split diff: {each}" for each in faults_of(page, "html")]

    assert not faults, "\n".join(faults)
    pages = {route.path for route in ROUTES if "GET" in getattr(route, "methods", ())}
    unseen = {path for path in pages - reached - {"/settings/{tab}"} if not path.endswith(NOT_PAGES)}
    assert not unseen, "No link leads to these pages; add them to START, or to NOT_PAGES."

    page.goto("/")
    page.get_by_role("button", name="Menu").click()
    page.get_by_role("link", name="Inbox").click()
    expect(page.get_by_role("heading", name="Inbox")).to_be_visible()
