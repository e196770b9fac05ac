"""`taskyard status`, and what `doctor`, `runtime list` and `usage` say of the same things."""

import json

from tests.store.harness import word
from tests.store.remedies import saved


def titles(section):
    return [entry.title for entry in section.entries]


def test_one_call_gives_the_whole_day(store, cli):
    runtime = store.runtime(slots=1)
    store.file_issue("Reviewed", assignee="coder")
    runtime.run.complete(usage={"cost_usd": 1.5})
    store.file_issue("Crashed", assignee="coder")
    runtime.run.start().fail(message="Out of cheese.")
    store.submit("Lone")
    runtime.run.start().fail()
    store.run_workflow([{"id": "plan", "review": {"by": "REVIEWER_PERSON"}}], issue={"title": "Gated"})
    runtime.run.complete()
    asking = store.file_issue("Asking", assignee="coder")
    store.comment(asking, "Which port?", runtime.run.start().token, kind="COMMENT_KIND_QUESTION")
    runtime.run.complete()
    store.file_issue("Running", assignee="coder")
    runtime.run.start().report(usage={"cost_usd": 0.25})
    store.file_issue("Waiting", assignee="coder")

    status = store.GetStatus()

    assert titles(status.needs_you) == ["Reviewed", "Gated", "Asking"]
    actions = [entry.standing.action for entry in status.needs_you.entries]
    assert [action.name for action in actions] == ["approve_issue", "approve_step", "answer"]
    assert dict(actions[1].arguments) == {"issue": "3", "node": "plan"}
    assert status.needs_you.entries[0].usage.cost_usd == 1.5
    assert titles(status.failed) == ["Crashed", "coder failed: Lone"]
    assert (titles(status.running), titles(status.waiting)) == (["Running"], ["Waiting"])
    assert (status.today.usage.cost_usd, status.today.tasks) == (1.75, 6)
    assert [each.name for each in status.runtimes] == ["a"]
    assert not status.problems

    screen = cli("status")
    for expected in (
        "Out of cheese.",
        "taskyard step approve 3 plan",
        "Every suitable runtime is full.",
        "$1.75",
    ):
        assert expected in screen
    assert json.loads(cli("status --json"))["needs_you"]["total"] == "3"

    store.MarkInboxItems(all=True)
    assert titles(store.GetStatus().needs_you) == ["Reviewed", "Gated", "Asking"]


def test_a_section_is_cut_short_and_counted(store, cli):
    for number in range(5):
        store.submit(f"Task {number}", priority=number)
    waiting = store.GetStatus(limit=2).waiting
    assert (titles(waiting), waiting.total) == (["Task 4", "Task 3"], 5)
    assert "3 more" in cli("status --limit 2")


def test_work_on_an_offline_runtime_waits_and_does_not_run(store, runtime):
    store.agent("coder", on_offline="ON_OFFLINE_WAIT")
    store.submit("Asleep")
    runtime.run.start()
    runtime.die()
    status = store.GetStatus()
    assert (status.running.total, titles(status.waiting)) == (0, ["Asleep"])
    assert word(status.runtimes[0]) == "offline"


def test_doctor_is_content_with_a_busy_workspace(store, runtime, diagnose):
    for _ in range(8):
        store.submit()
    assert "Nothing is wrong" in diagnose(0)


def test_doctor_names_a_paused_workspace_once(store, runtime, cli, diagnose):
    cli("workspace pause")
    assert diagnose(1).count("The workspace is paused.") == 1


def test_doctor_names_a_signed_out_tool_though_another_runtime_works(store, runtime, diagnose):
    store.submit()
    store.runtime("b")
    runtime.run.fail(cause="auth", message="Run `claude /login`.")
    assert "✗ claude is not signed in on runtime a, for coder: Run `claude /login`." in diagnose(1)


def test_doctor_says_when_every_runtime_is_out_of_quota(store, runtime, diagnose):
    store.submit()
    runtime.run.fail(cause="quota")
    assert "✗ The quota of claude is used up until" in diagnose(1)


def test_doctor_names_work_that_no_runtime_can_take(store, runtime, diagnose):
    store.submit(repositories=[{"url": "/srv/app", "host": "elsewhere"}])
    assert "No suitable runtime is on elsewhere" in diagnose(1)


def test_runtimes_are_listed_with_free_disk_and_versions(store, cli):
    tool = {"name": "claude", "state": "PROVIDER_STATE_READY", "version": "2.1.0"}
    runtime = store.runtime(providers=[tool])
    assert not store.GetRuntime(runtime="a").runtime.HasField("free_disk_bytes")
    events = len(store.ListEvents().events)

    runtime.beat(free_disk_bytes=3 * 2**30)

    assert "3 GiB" in cli("runtime list")
    assert "claude 2.1.0" in cli("runtime list")
    assert len(store.ListEvents().events) == events


def test_usage_goes_by_repository_and_counts_nothing_twice(store, runtime, cli):
    for cost, names in ((1, ["web"]), (2, ["web", "api"]), (4, []), (8, ["web"])):
        store.submit(repositories=[{"url": f"https://example.com/{name}.git"} for name in names])
        runtime.run.complete(usage={"cost_usd": cost})
    rows = store.GetUsage(group_by=["USAGE_GROUP_REPOSITORY"]).rows
    assert {row.repository: row.usage.cost_usd for row in rows} == {"": 4, "api+web": 2, "web": 9}
    assert "$11.00" in cli("usage --repo Web")
    assert "api+web" in cli("usage")


def test_approved_work_is_ready_to_merge_and_stopped_work_is_continued(store, runtime):
    approved = store.file_issue(
        "Approved", assignee="coder", repositories=[{"url": "https://example.com/app.git"}]
    )
    made = saved(runtime.run)
    made["repositories"][0]["url"] = "https://example.com/app.git"
    runtime.run.complete(work=made)
    store.ApproveIssue(issue=approved.id)
    store.file_issue("Capped", assignee="coder", budget={"tokens": 10})
    runtime.run.start().report(usage={"input_tokens": 20})

    status = store.GetStatus()

    [ready], [stopped] = status.ready_to_merge.entries, status.failed.entries
    assert (ready.title, ready.standing.action.command) == ("Approved", "taskyard issue merge 1")
    assert stopped.standing.action.command == "taskyard issue continue 2 --raise-cap"
