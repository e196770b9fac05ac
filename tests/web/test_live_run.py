"""Stepping into a run from the console: its diff, a message, a pause, a move, a rewind and a takeover."""

import re

import pytest
from playwright.sync_api import expect

from taskyard.v1.repository_pb2 import CreateRepositoryRequest
from taskyard.v1.takeover_pb2 import TakeIssueRequest
from tests.web.browsers import double_click
from tests.web.test_changes import reviewed_issue


@pytest.mark.both_browsers
def test_a_run_is_seen_steered_paused_and_shown_to_move(make_cluster, open_console):
    workspace = make_cluster(offline_after="1h", checkpoint_interval="1h").workspace()
    first, page = workspace.runtime("laptop"), open_console(workspace)
    script = workspace.agent(
        source="session(); write('shed.txt', f'coat {run}\\n'); gate(); result('Painted.')"
    )
    workspace.create_issue(assignee="coder", repositories=[{"url": str(workspace.repository())}])
    task = script.wait_at().task_id
    page.goto("/issues/1")
    expect(page.locator(".live-run .command")).to_have_text("taskyard issue take 1 --open")
    double_click(page.get_by_role("button", name="Diff so far"))
    expect(page.locator(".diff .code")).to_have_text("coat 1")

    page.get_by_role("link", name="Transcript").click()
    page.get_by_label("Steer the agent").fill("Make it <b>green</b>.")
    double_click(page.get_by_role("button", name="Steer"))
    assert script.wait_at(count=2).prompt.count("Make it <b>green</b>.") == 1
    message = page.get_by_role("list", name="Messages to the agent").get_by_role("listitem")
    expect(message).to_contain_text(["Make it <b>green</b>."])
    expect(message).to_contain_text("The agent has read it.")

    # The files that the store has must not pass for the newest.
    page.goto(f"/tasks/{task}/changes?asked=")  # As when its runtime could not be asked.
    expect(page.locator("#verdict")).to_contain_text("these are the last that it stored")
    page.get_by_role("button", name="Fetch its newest files").click()
    expect(page.locator(".diff .code")).to_have_text("coat 2")

    page.goto("/issues/1")
    double_click(page.get_by_role("button", name="Pause"))
    expect(page.get_by_role("button", name="Resume")).to_be_visible()
    workspace.client.live.pause(task)  # This waits until the files are stored.
    first.kill()
    workspace.runtime("pod")
    workspace.cli("runtime", "pause", "laptop")
    script.open()
    page.get_by_role("button", name="Resume").click()
    entries = page.get_by_role("region", name="Timeline").get_by_role("listitem")
    expect(entries).to_contain_text(
        ["Started on laptop.", "Moved from laptop to pod, with its conversation."]
    )
    expect(entries.first).to_contain_text("It was paused by")
    assert len(workspace.finished(task).messages) == 1
    expect(page.get_by_label("Steer the agent")).to_have_count(0)


def test_files_that_cannot_be_stored_do_not_pass_for_the_newest(workspace, page):
    workspace.runtime()
    script = workspace.agent(source="write('shed.txt', 'coat\\n'); gate()")
    repository = {"name": "project", "url": str(workspace.repository()), "no_checkpoints": True}
    workspace.client.repositories.CreateRepository(CreateRepositoryRequest(repository=repository))
    workspace.create_issue(assignee="coder", repositories=[{"name": "project"}])
    script.wait_at()
    page.goto("/issues/1")

    page.get_by_role("button", name="Diff so far").click()

    expect(page.locator("#verdict")).to_contain_text("allows no checkpoints")
    expect(page.locator("#verdict")).to_contain_text("Its runtime has not sent its newest files")


def test_an_issue_is_rewound_compared_with_what_it_left_and_shown_as_taken_over(workspace, page):
    reviewed_issue(workspace, "write(f'file-{run}', 'text\\n')")
    workspace.cli("issue", "comment", "1", "One more.")
    workspace.settled("1")
    earlier, later = workspace.tasks()
    rewind = page.get_by_role("button", name="Rewind to here")
    page.goto(f"/tasks/{later.id}")
    expect(rewind).to_have_count(0)

    page.goto(f"/issues/1?task={earlier.id}")
    page.once("dialog", lambda question: question.accept())
    rewind.click()
    expect(page.get_by_role("region", name="Timeline")).to_contain_text("rewound the issue")
    assert workspace.issue("1").work.commit == earlier.work.commit

    page.get_by_role("link", name="Compare").click()
    result, left = (page.get_by_role("region", name=f"Branch {number} by coder") for number in (1, 2))
    expect(result.locator(".diff .path")).to_have_text(["file-1"])
    expect(left.locator(".diff .path")).to_have_text(["file-1", "file-2"])

    taken = workspace.client.takeovers.TakeIssue(TakeIssueRequest(issue="1", clone="laptop:/app"))
    holder = taken.issue.takeover.holder
    page.goto("/issues/1/changes")
    expect(page.locator("#verdict")).to_contain_text("held by")
    expect(page.get_by_role("button", name="Approve")).to_have_count(0)
    page.goto(f"/issues/1?task={later.id}")
    expect(page.locator("#banner-held")).to_contain_text("has taken it over, in laptop:/app")
    expect(page.locator("#issue-holder")).to_contain_text(holder.name)
    expect(page.get_by_role("button", name=re.compile("Approve|Assign|Retry|Rewind"))).to_have_count(0)
    page.once("dialog", lambda question: question.accept())
    page.get_by_role("button", name="Let the agents go on").click()
    expect(rewind).to_be_visible()
