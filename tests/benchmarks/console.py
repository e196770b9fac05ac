"""The console in Chromium: Today and the board with 10,000 issues, 100,000 lines of log, and a live change.

A page's time runs from the start of its navigation, with an empty cache, to the frame after its last row,
card or line is there. A change's time runs from before its call to the frame after its card is on the board.
"""

import asyncio
import statistics
import time

from taskyard.v1.issue_pb2 import CancelIssueRequest, CreateIssueRequest
from taskyard.v1.issue_pb2_grpc import IssueServiceStub
from taskyard.v1.status_pb2 import GetStatusRequest
from tests.benchmarks.bench import Caller, percentile
from tests.support.waiting import eventually
from tests.web.browsers import launch, sign_in, wait_until_live

LOADS = 5
QUIET_MILLISECONDS = 300
LONGEST_LOGGING = 600

# Gives the time of day, in milliseconds, once an element with this text has been drawn.
SHOWN = """
window.shown = (selector, text) => new Promise((resolve) => {
  const look = () => [...document.querySelectorAll(selector)].some((each) => each.textContent === text)
    ? setTimeout(() => resolve(Date.now())) : requestAnimationFrame(look);
  requestAnimationFrame(look);
});
"""


def measure(bench):
    issues, lines, changes = bench.scaled(10_000), bench.scaled(100_000), bench.scaled(50)
    workspace = bench.cluster().workspace()
    workspace.agent("talker", f"for n in range({lines}): print(f'Line {{n}} of a long transcript')")
    workspace.runtime()
    task = workspace.submit("talker").id
    eventually(lambda: workspace.task(task).HasField("end_time"), timeout=LONGEST_LOGGING)
    asyncio.run(_file_issues(workspace, issues - 1))
    workspace.create_issue("The newest")
    waiting = workspace.client.status.GetStatus(GetStatusRequest()).waiting

    with launch(workspace) as browser:
        page = browser.new_page(base_url=workspace.cluster.gateway.url)
        page.add_init_script(SHOWN)
        sign_in(page, workspace.token)
        transcript = _loads(page, f"/tasks/{task}", "p.text", f"Line {lines - 1} of a long transcript")
        last = waiting.entries[-1]
        today = _loads(page, "/", "#waiting .title", f"#{last.issue_number} {last.title}")
        board = _loads(page, "/board", ".card .title", "The newest")
        delays = [_change(page, workspace, f"Change {number}") for number in range(changes)]
    return {
        "issues": issues,
        "today_p50_ms": statistics.median(today),
        "today_max_ms": max(today),
        "board_p50_ms": statistics.median(board),
        "board_max_ms": max(board),
        "lines": lines,
        "transcript_p50_ms": statistics.median(transcript),
        "transcript_max_ms": max(transcript),
        "change_p50_ms": percentile(delays, 50),
        "change_max_ms": max(delays),
    }


async def _file_issues(workspace, count):
    """Half are drafts. Of the rest, a fifth have been stopped, and the others wait for a paused agent."""
    workspace.create_agent("idle", provider="command", command=["true"], paused=True)
    fields = (
        {"title": f"Issue {n}", "description": "Words. " * 50, "assignee": "idle" * (n % 2)}
        for n in range(count)
    )
    async with Caller(workspace) as caller:
        requests = (CreateIssueRequest(issue=issue) for issue in fields)
        await caller.call_all(IssueServiceStub(caller.channel).CreateIssue, requests)
        stops = (CancelIssueRequest(issue=str(number + 1)) for number in range(count // 5))
        await caller.call_all(IssueServiceStub(caller.channel).CancelIssue, stops)


def _loads(page, address, selector, text):
    times, devtools = [], page.context.new_cdp_session(page)
    for _ in range(LOADS):
        page.goto("about:blank")
        devtools.send("Network.clearBrowserCache")
        began = time.time() * 1000
        page.goto(address, wait_until="commit")
        times.append(page.evaluate("(sought) => shown(...sought)", [selector, text]) - began)
        wait_until_live(page)
    return times


def _change(page, workspace, title):
    page.wait_for_timeout(QUIET_MILLISECONDS)
    page.evaluate("(title) => { window.arrival = shown('.card .title', title) }", title)
    began = time.time() * 1000
    workspace.create_issue(title)
    return page.evaluate("window.arrival") - began
