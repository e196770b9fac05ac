"""Workflows carry commits between runtimes, and their gates hold through restarts."""

import json

import pytest

from taskyard.client import Client, paged
from taskyard.core.errors import Aborted
from taskyard.v1 import event_pb2, issue_pb2, step_pb2, task_pb2, workflow_pb2
from tests.support.cluster import SHORT_TIMINGS
from tests.support.environment import variables
from tests.support.lab import TASKYARD
from tests.support.ports import reserve_port
from tests.support.waiting import eventually

BY_PERSON = {"by": workflow_pb2.REVIEWER_PERSON}


def node(name, *needs, agent="coder", **fields):
    return {"id": name, "agent": agent, "prompt": f"You are <{name}>.", "needs": needs, **fields}


def start(client, nodes, *, repository=None, max_parallel=1, **fields):
    workflow = {"name": "flow", "nodes": nodes, "max_parallel": max_parallel}
    client.workflows.CreateWorkflow(workflow_pb2.CreateWorkflowRequest(workflow=workflow))
    repositories = [{"url": str(repository)}] if repository else []
    issue = {"title": "Ship it", "workflow": "flow", "repositories": repositories, **fields}
    return client.issues.CreateIssue(issue_pb2.CreateIssueRequest(issue=issue, start=True)).issue


def step(workspace, issue, name):
    return workspace.client.steps.GetStep(step_pb2.GetStepRequest(issue=issue.id, node=name)).step


def approve(workspace, issue, name, commit):
    decision = step_pb2.DECISION_APPROVE
    workspace.client.steps.ReviewStep(
        step_pb2.ReviewStepRequest(issue=issue.id, node=name, decision=decision, commit=commit)
    )


def test_a_diamond_runs_on_two_runtimes_and_its_join_resolves_their_conflict(workspace):
    workspace.runtime("a", slots=1, wait=False)
    workspace.runtime("b", slots=1)
    project = workspace.repository()
    script = workspace.agent(
        "coder",
        """
        name = next(name for name in ("join", "left", "right", "plan") if f"<{name}>" in prompt)
        note("name", name)
        note("greeting", read("greeting.txt"))
        write(f"{name}.txt", name)
        if name in ("left", "right"):
            write("greeting.txt", f"hello from {name}\\n")
            gate()
        if name == "join":
            write("greeting.txt", "hello from both\\n")
        result(f"The {name} step is finished.")
        """,
    )
    diamond = [node("plan"), node("left", "plan"), node("right", "plan"), node("join", "left", "right")]
    issue = start(workspace.client, diamond, repository=project, max_parallel=2)

    script.wait_at(count=2)
    running = workspace.tasks()[1:]
    assert {task.attempts[0].runtime_name for task in running} == {"a", "b"}
    script.open()
    issue = workspace.settled(issue.id)

    assert issue.status == issue_pb2.ISSUE_STATUS_COMPLETED, issue.error_message
    [join] = script.runs[3:]
    assert all(words in join.notes["greeting"] for words in ("<<<<<<<", "from left", "from right"))
    assert all(words in join.prompt for words in ("greeting.txt", "left step is finished", "right step is"))
    branch = issue.work.repositories[0].branch
    assert project.show(branch, "greeting.txt") == "hello from both"
    assert {"plan.txt", "left.txt", "right.txt", "join.txt"} <= set(project.files(branch))
    for side in ("left", "right"):
        assert step(workspace, issue, side).commit in project.git("rev-list", branch)


def test_steps_run_in_the_order_listed_and_their_leaves_end_in_one_branch(workspace):
    workspace.runtime()
    project = workspace.repository()
    script = workspace.agent("coder", "write(f'{run}.txt', 'text')")

    issue = start(workspace.client, [node("zebra"), node("ant"), node("moth")], repository=project)
    issue = workspace.settled(issue.id)

    assert issue.status == issue_pb2.ISSUE_STATUS_COMPLETED, issue.error_message
    assert [workspace.task(run.task_id).node for run in script.runs] == ["zebra", "ant", "moth"]
    assert script.runs[0].last_active < script.runs[1].began
    assert {"1.txt", "2.txt", "3.txt"} <= set(project.files(issue.work.repositories[0].branch))


def test_rework_that_breaks_the_check_never_reaches_the_reviewer(workspace):
    workspace.runtime()
    coder = workspace.agent("coder", "session(); write('state.txt', 'sound' if run == 1 else 'broken')")
    critic = workspace.agent(
        "critic", "note('saw', read('state.txt')); taskyard('step', 'reject', issue, 'build', 'Rename it.')"
    )
    review = {"by": workflow_pb2.REVIEWER_AGENT, "agent": "critic"}
    build = node("build", check="grep sound state.txt", review=review, max_retries=0)

    issue = start(workspace.client, [build, node("ship", "build")], max_retries=0)
    issue = workspace.settled(issue.id)

    assert issue.status == issue_pb2.ISSUE_STATUS_ERROR
    assert [run.notes for run in critic.runs] == [{"saw": "sound"}]
    first, rework = coder.runs
    assert "Rename it." in rework.prompt
    assert rework.resumed == workspace.task(first.task_id).session_id != ""
    assert workspace.task(rework.task_id).failure_reason == task_pb2.FAILURE_REASON_CHECK_FAILED
    assert step(workspace, issue, "build").status == step_pb2.STEP_STATUS_FAILED
    assert step(workspace, issue, "ship").status == step_pb2.STEP_STATUS_PENDING


def test_a_rejected_draft_needs_a_new_approval_after_everything_restarts(make_cluster):
    cluster = make_cluster(offline_after="45s")
    workspace = cluster.workspace()
    runtime = workspace.runtime()
    workspace.agent("coder", "write('draft.txt', f'version {run}')")
    publisher = workspace.agent("publisher", "note('published', read('draft.txt'))")
    nodes = [node("draft", review=BY_PERSON), node("publish", "draft", agent="publisher")]
    issue = workspace.settled(start(workspace.client, nodes).id)
    rejected = step(workspace, issue, "draft").commit
    workspace.cli("step", "reject", issue.number, "draft", "Too long.")
    workspace.settled(issue.id)

    for process in (runtime, cluster.scheduler, cluster.store):
        process.restart(wait=False)
    runtime.wait_ready()
    workspace.cli("issue", "resume", issue.number, check=False)
    with pytest.raises(Aborted):
        approve(workspace, issue, "draft", rejected)

    workspace.settled(issue.id)
    rework = step(workspace, issue, "draft")
    assert rework.status == step_pb2.STEP_STATUS_WAITING_REVIEW
    assert workspace.tasks(agent="publisher") == []
    approve(workspace, issue, "draft", rework.commit)
    assert workspace.settled(issue.id).status == issue_pb2.ISSUE_STATUS_COMPLETED
    assert [run.notes for run in publisher.runs] == [{"published": "version 2"}]


def test_a_workflow_recovers_by_itself_after_every_process_is_killed(lab):
    argv = [TASKYARD, "up", "--port", reserve_port(), "--http-port", reserve_port()]
    up = lab.spawn("up", argv, env=variables(SHORT_TIMINGS | {"offline_after": "45s"}), ready="ready")
    script = lab.script(
        "coder",
        """
        note("found", sorted(path.name for path in Path().glob("*.txt")))
        session()
        write(f"{run}.txt", "text")
        if run == 2:
            gate()
        """,
    )
    lab.cli(
        "apply",
        "-f",
        "-",
        input=json.dumps(
            {"kind": "Agent", "name": "coder", "provider": "command", "command": script.command}
        ),
    )
    profile = json.loads((lab.folder / "home/taskyard/profile.json").read_text())
    with Client(profile["server"], profile["token"]) as client:
        issue = start(client, [node("first"), node("second", "first"), node("third", "second")])
        lost = task_pb2.GetTaskRequest(task=script.wait_at().task_id)
        session = eventually(lambda: client.tasks.GetTask(lost).task.session_id)

        up.kill()
        up.kill_descendants()
        up.wait_for_descendants()
        up.start()
        issue = client.wait_for_issue(issue.id, timeout=60)

        events = paged(client.events.ListEvents, event_pb2.ListEventsRequest(filter={"issue": issue.id}))
        statuses = [event.status for event in events]
        tasks = list(paged(client.tasks.ListTasks, task_pb2.ListTasksRequest()))[::-1]
    assert (issue.status, issue.retry_count) == (issue_pb2.ISSUE_STATUS_COMPLETED, 1)
    assert {"STEP_STATUS_FAILED", "ISSUE_STATUS_ERROR"} <= set(statuses)
    assert [task.node for task in tasks] == ["first", "second", "second", "third"]
    assert tasks[1].failure_reason == task_pb2.FAILURE_REASON_RUNTIME_RECOVERY
    assert (script.runs[2].resumed, script.runs[2].notes["found"]) == (session, ["1.txt", "2.txt"])
    assert up.terminate() == 0
