"""Every button survives a double click: it makes one change, or opens one dialog."""

from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from taskyard.v1 import issue_pb2
from taskyard.v1.takeover_pb2 import TakeIssueRequest
from tests.support.waiting import eventually
from tests.web.browsers import agree_to_everything, changes_sent, double_click, press, revealed
from tests.web.records import Records, store_named_records, store_sample

# The buttons that take others away are pressed last, and in this order.
LAST = (
    "Assign",
    "Request changes",
    "Approve",
    "Cancel",
    "Stop",
    "Retry",
    "Revoke",
    "Archive",
    "Forget",
    "Delete",
)
BUTTONS = "main :is(.action > button, [data-opens], [data-form])"
# For each walk: its pages, and calls that it must come by, since it would otherwise prove little.
WALKS = {
    "work": (
        "/start / /inbox /issues/2 /issues/3 /issues/1 /chats/sample /autopilots/sample",
        "ApproveIssue ArchiveIssue AssignIssue CancelTask MarkInboxItems RerunIssue ReviewStep SetWebhook "
        "TriggerAutopilot",
    ),
    "stepping-in": (
        "/issues/4/compare /issues/4/changes /tasks/{waiting} /issues/5?task={earlier}",
        "HandBackIssue PauseTask PickTry RequestIssueChanges ResumeTask RewindIssue TakeIssueBranch",
    ),
    "set-up": (
        "/runtimes /settings/forges /settings/people /settings/notifiers /settings/skills /settings/prices "
        "/settings/repositories /settings/tokens /settings /workflows /agents",
        "DeleteAgent DeleteRuntime EndSessions InviteRuntime RevokeToken SetForgeWebhook TestNotifier",
    ),
}
# Closes any dialog. Once the page shows the buttons that the gateway now draws, this describes each.
CURRENT_BUTTONS = """async (selector) => {
    for (const dialog of document.querySelectorAll("dialog[open]")) dialog.close();
    const fresh = new DOMParser().parseFromString(await (await fetch(location)).text(), "text/html");
    const describe = (button) => {
        const form = button.form ?? document.getElementById(button.dataset.opens)?.querySelector("form");
        const { rpc = "", request, then } = form?.dataset ?? {};
        const leaves = Boolean(then) && then !== location.pathname;
        return { label: button.textContent.trim(), rpc, request, leaves };
    };
    const [shown, drawn] = [document, fresh].map((page) => [...page.querySelectorAll(selector)]);
    if (JSON.stringify(shown.map(describe)) !== JSON.stringify(drawn.map(describe))) {
        const script = document.querySelector("script[type=module][src]").src;
        return void (await import(new URL("live.js", script))).refresh();
    }
    return shown.map((button, place) => ({ ...describe(button), place, visible: button.checkVisibility() }));
}"""


@pytest.fixture(scope="module")
def workspace(cluster):
    with cluster.workspace() as workspace:
        fill_workspace(workspace)
        yield workspace


def fill_workspace(workspace):
    """One record of each kind, and issues that are in review, failed, in steps, tried, held and waiting."""
    store_named_records(workspace)
    workspace.agent("failing", "fail('No luck.')")
    runtime = workspace.runtime(slots=4)
    for kind in ("chat", "autopilot", "notifier", "skill", "price", "repository"):
        store_sample(workspace, kind)
    nodes = [{"id": node, "agent": "coder", "review": {"by": "REVIEWER_PERSON"}} for node in "ab"]
    Records(workspace.admin, "workflow").call("Create", {"name": "flow", "nodes": nodes, "max_parallel": 2})
    workspace.create_issue(assignee="coder")
    workspace.create_issue(assignee="failing")
    with_steps = issue_pb2.CreateIssueRequest(issue={"title": "Steps", "workflow": "flow"}, start=True)
    workspace.client.issues.CreateIssue(with_steps)
    workspace.agent("writer", "write(f'file-{run}', 'text')")
    workspace.create_issue(tries=["coder", "helper"])
    workspace.create_issue(assignee="writer")
    for number in "12345":
        workspace.settled(number)
    workspace.cli("issue", "comment", "5", "One more.")
    workspace.settled("5")
    workspace.client.takeovers.TakeIssue(TakeIssueRequest(issue="5"))
    runtime.terminate()  # From now on, only the clicks change anything.
    runtime.wait()
    for _ in range(2):  # Today's walk cancels the task of the first.
        workspace.create_issue(assignee="coder")


def lateness(button):
    return max((place for place, word in enumerate(LAST, 1) if button["label"].startswith(word)), default=0)


class DoubleClicker:
    """Double-clicks buttons, and counts the calls that change something."""

    def __init__(self, page):
        self.page, self.sent, self._answered = page, changes_sent(page), changes_sent(page, "response")

    def expect_one_change(self, button):
        before = len(self.sent)
        double_click(button)
        # Events arrive only during a call. This one does not fail if the page is being left.
        eventually(lambda: self.page.wait_for_timeout(1) or len(self._answered) > before)
        assert len(self.sent) == before + 1, self.sent[before:]

    def use(self, button):
        if not button.get_attribute("aria-haspopup"):
            self.expect_one_change(button)
            return
        before, dialog = len(self.sent), self.page.get_by_role("dialog")
        double_click(button)
        expect(dialog).to_have_count(1)
        assert len(self.sent) == before
        if dialog.locator("form[data-rpc]").count():  # The forms of records have a test of their own.
            for box in dialog.locator("textarea[required]").all():
                box.fill("Some words.")
            self.expect_one_change(dialog.locator("button.primary"))


def return_to(page, address):
    """Come back to an address, once the button that was pressed there has led away from it."""
    page.wait_for_url(lambda url: urlsplit(url).path != urlsplit(address).path)
    page.goto(address)


def next_button(page, pressed):
    """The button to press next, of those whose label and call are not in `pressed`; None if there is none."""
    buttons = eventually(lambda: page.evaluate(CURRENT_BUTTONS, BUTTONS), lambda found: found is not None)
    left = [each for each in buttons if each["visible"] and (each["label"], each["rpc"]) not in pressed]
    return min(left, key=lateness, default=None)


def test_a_form_creates_and_saves_once(workspace, page):
    clicker = DoubleClicker(page)
    page.goto("/settings/tokens")
    press(page, "New token")
    clicker.expect_one_change(page.get_by_role("button", name="Create token"))
    assert revealed(page)["Token"]  # The second click has not closed the dialog that shows the secret.

    page.goto("/new/issue")
    page.get_by_label("Title").fill("Once")
    clicker.expect_one_change(page.get_by_role("button", name="Create issue"))
    page.get_by_label("Message").fill("Said once")
    clicker.expect_one_change(page.get_by_role("button", name="Send", exact=True))

    page.goto("/new/workflow")
    page.get_by_label("Name").fill("once")
    double_click(page.get_by_role("button", name="Add node"))
    expect(page.locator(".node")).to_have_count(2)
    double_click(page.get_by_role("button", name="Save"))
    page.wait_for_url("/workflows/once")
    assert clicker.sent == ["CreateToken", "CreateIssue", "CreateComment", "CreateWorkflow"]


@pytest.mark.timeout(400)
@pytest.mark.parametrize("walk", WALKS)
def test_every_button_acts_once(workspace, open_console, walk):
    first_tasks = {task.issue_number: task.id for task in reversed(workspace.tasks())}
    addresses, expected = (
        words.format(earlier=first_tasks[5], waiting=first_tasks[7]).split() for words in WALKS[walk]
    )
    page = open_console(workspace, workspace.cluster.create_token(workspace.name, "admin"))
    agree_to_everything(page)
    clicker, pressed = DoubleClicker(page), set()
    for address in addresses:
        page.goto(address)
        while button := next_button(page, pressed):
            pressed.add((button["label"], button["rpc"]))
            clicker.use(page.locator(BUTTONS).nth(button["place"]))
            if button["leaves"]:
                return_to(page, address)
    assert set(clicker.sent) >= set(expected)
