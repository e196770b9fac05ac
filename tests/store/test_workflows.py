"""Planning, ordering, retrying and resuming steps."""

import pytest

from taskyard.core.errors import FailedPrecondition, InvalidArgument
from tests.store.harness import word, work

DIAMOND = [
    {"id": "plan", "prompt": "Plan it."},
    {"id": "docs", "needs": ["plan"]},
    {"id": "api", "needs": ["plan"]},
    {"id": "polish", "needs": ["api", "docs"], "prompt": "Polish it."},
]
PAIR = [{"id": "first"}, {"id": "second", "needs": ["first"]}]


def statuses(store, issue):
    return [word(step) for step in store.steps(issue).values()]


def test_steps_run_one_at_a_time_in_order_from_a_copy_of_the_workflow(store, runtime):
    issue = store.run_workflow(DIAMOND)
    store.UpdateWorkflow(workflow={"id": "flow", "nodes": [{"id": "other", "agent": "coder"}]})
    order = [runtime.run.start("s1").complete().task.node for _ in DIAMOND]
    assert order == ["plan", "docs", "api", "polish"]
    assert store.history(issue) == ["draft", "planned", "in_progress", "completed"]
    step = store.GetStep(issue="1", node="POLISH").step
    assert (step.agent, step.session_id, step.max_retries, step.needs) == ("coder", "s1", 3, ["api", "docs"])


def test_parallel_steps_run_side_by_side_and_the_join_gets_their_answers_and_commits(store, runtime):
    issue = store.run_workflow(DIAMOND, {"description": "The goal."}, max_parallel=2)
    runtime.run.complete()
    assert not store.comment(issue, "Mind the tests.").tasks
    assert len(runtime.runs) == 2
    runtime.run_of("api").complete("API done.", work=work("a" * 40))
    runtime.run.complete("Docs done.", work=work("d" * 40))

    join = runtime.run
    assert [input.commit[0] for input in join.files.inputs] == ["a", "d"]
    assert all(
        t in join.prompt for t in ("The goal.", "Polish it.", "API done.", "Docs done.", "Mind the tests.")
    )


def test_only_the_last_step_is_published(store, runtime):
    store.CreateRepository(repository={"name": "app", "url": "/app", "pull_request": True})
    store.run_workflow(PAIR, {"repositories": [{"name": "app"}]})
    assert [runtime.run.complete().files.repositories[0].pull_request for _ in PAIR] == [False, True]


def test_several_leaves_are_merged_before_approval_and_a_lost_merge_is_retried(store, runtime):
    issue = store.run_workflow([{"id": "a"}, {"id": "b"}], approval=True)
    for letter in "ab":
        runtime.run.complete(work=work(letter * 40))
    runtime.run.fail("runtime_recovery")
    store.tick()
    assert (runtime.run.files.merge_only, len(runtime.run.files.inputs)) == (True, 2)
    runtime.run.complete(work=work("e" * 40))
    assert (word(store.issue(issue)), store.issue(issue).work.commit) == ("review_pending", "e" * 40)


@pytest.mark.parametrize(
    ("workflow", "cause"), [("", "no workflow"), ("gone", "'gone'"), ("flow", "no agent 'coder'")]
)
def test_an_issue_that_cannot_be_planned_stays_in_error_until_it_is_resumed(store, workflow, cause):
    store.CreateWorkflow(workflow={"name": "flow", "nodes": [{"id": "only", "agent": "coder"}]})
    store.DeleteAgent(agent="coder")
    issue = store.file_issue(workflow=workflow, start=True)
    store.agent("coder")
    store.wait(3600)
    assert word(store.issue(issue)) == "error"
    assert cause in store.issue(issue).error_message

    store.UpdateIssue(issue={"id": "1", "workflow": "FLOW"})
    assert word(store.ResumeIssue(issue="1").issue) == "in_progress"


def test_saving_checks_a_workflow_and_folds_its_edges(store):
    nodes = [{"id": node, "agent": "Coder"} for node in "ab"]
    edges = [{"source": "A", "target": "b"}]
    with pytest.raises(InvalidArgument, match="cycle: a -> b -> a"):
        store.CreateWorkflow(
            workflow={"name": "x", "nodes": nodes, "edges": [*edges, {"source": "b", "target": "a"}]}
        )
    saved = store.CreateWorkflow(workflow={"name": "x", "nodes": nodes, "edges": edges}).workflow
    assert (saved.nodes[1].needs, saved.nodes[1].agent, list(saved.edges)) == (["a"], "coder", [])


def test_a_failed_step_backs_off_and_its_next_task_is_told_why(store, runtime):
    issue = store.run_workflow(PAIR)
    runtime.run.start("s1").fail("timeout", message="It hung.")
    assert (statuses(store, issue)[0], store.steps(issue)["first"].retry_count) == ("pending", 1)
    assert (runtime.runs, store.issue(issue).settled) == ([], False)
    store.wait(5)
    assert (statuses(store, issue)[0], runtime.run.attempt.number) == ("retrying", 1)
    assert "It hung." in runtime.run.resume_prompt


def test_a_hopeless_step_runs_seven_times_and_resume_resets_both_counters(store, runtime):
    issue = store.run_workflow(PAIR)
    runtime.run.complete()
    for _ in range(7):
        runtime.run.fail(message="No.")
        store.wait(30)
    paused = store.issue(issue)
    assert (word(paused), paused.retry_count, paused.retry_paused, paused.settled) == ("error", 3, True, True)
    assert (runtime.runs, paused.error_message) == ([], "Step second failed: No.")
    assert [item.command for item in store.inbox()] == ["taskyard issue resume 1"]

    resumed = store.ResumeIssue(issue="1").issue
    store.sync()
    assert (resumed.retry_count, resumed.retry_paused, store.steps(issue)["second"].retry_count) == (
        0,
        False,
        0,
    )
    assert (runtime.run.complete().task.node, word(store.issue(issue)), store.inbox()) == (
        "second",
        "completed",
        [],
    )


def test_in_error_running_steps_finish_and_no_new_one_starts(store, runtime):
    nodes = [{"id": "bad", "max_retries": 0}, {"id": "good"}, {"id": "next", "needs": ["good"]}]
    issue = store.run_workflow(nodes, {"max_retries": 0}, max_parallel=2)
    runtime.run_of("bad").fail()
    runtime.run.complete()
    assert (statuses(store, issue), runtime.runs) == (["failed", "done", "pending"], [])


def test_a_lost_step_fails_and_the_issue_recovers_it_in_its_session(store, runtime):
    issue = store.run_workflow(PAIR)
    runtime.run.start("s1").fail("runtime_recovery")
    assert (statuses(store, issue)[0], word(store.issue(issue))) == ("failed", "error")
    store.tick()
    assert (runtime.run.session_id, store.issue(issue).retry_count) == ("s1", 1)
    assert store.steps(issue)["first"].retry_count == 0

    runtime.run.fail("runtime_recovery")
    store.tick()
    assert runtime.runs == [], "only the first recovery comes at once"


@pytest.mark.parametrize("max_retries", [0, 3])
def test_a_lost_steps_late_success_counts(store, runtime, max_retries):
    issue = store.run_workflow(PAIR, {"max_retries": max_retries})
    run = runtime.run.start()
    runtime.die()
    runtime.connect()
    run.complete()
    assert (statuses(store, issue), runtime.run.task.node) == (["done", "running"], "second")


def test_a_cap_stops_a_workflow_for_good(store, runtime):
    issue = store.run_workflow(PAIR, {"budget": {"tokens": 1}})
    runtime.run.start().report(usage={"input_tokens": 1})
    assert (store.issue(issue).retry_paused, store.steps(issue)["first"].retry_count) == (True, 0)


@pytest.mark.parametrize("by", ["step", "task"])
def test_cancelling_pauses_the_issue_and_one_step_can_be_retried_alone(store, runtime, by):
    issue = store.run_workflow([{"id": "a"}, {"id": "b"}], max_parallel=2)
    for run in list(runtime.runs):
        task = run.task
        store.CancelStep(issue="1", node=task.node) if by == "step" else store.CancelTask(task=task.id)
        run.finish("stopped")
    store.wait(3600)
    assert (statuses(store, issue), store.issue(issue).retry_paused) == (["cancelled"] * 2, True)

    store.RetryStep(issue="1", node="b")
    store.sync()
    assert not store.issue(issue).retry_paused
    runtime.run.complete()
    assert (statuses(store, issue), word(store.issue(issue))) == (["cancelled", "done"], "error")
    with pytest.raises(FailedPrecondition):
        store.RetryStep(issue="1", node="b")


def test_rerunning_a_steps_task_retries_the_step_in_a_fresh_session(store, runtime):
    issue = store.run_workflow(PAIR)
    old = runtime.run.start("s1")
    task = store.RerunIssue(issue="1", task_id=old.attempt.task_id).task
    old.finish("stopped")
    assert (runtime.run.session_id, store.steps(issue)["first"].task_id) == ("", task.id)


def test_deleting_an_agent_stops_the_workflows_that_need_it(store, runtime):
    issue = store.run_workflow([{"id": "a"}, {"id": "b", "agent": "reviewer"}])
    store.DeleteAgent(agent="reviewer")
    runtime.run.complete()
    assert "no longer exists" in store.issue(issue).error_message


def test_cancelling_a_lost_steps_successor_voids_its_late_success(store, runtime):
    issue = store.run_workflow(PAIR)
    run = runtime.run.start()
    runtime.die()
    store.CancelTask(task=store.steps(issue)["first"].task_id)
    assert word(run.complete().task) == "failed"
    assert statuses(store, issue) == ["cancelled", "pending"]


def test_of_several_leaves_the_merge_is_published_even_if_only_one_has_work(store, runtime):
    store.CreateRepository(repository={"name": "app", "url": "/app", "push": True})
    store.run_workflow([{"id": "a"}, {"id": "b"}], {"repositories": [{"name": "app"}]})
    runtime.run.complete(work=work("a" * 40))
    runtime.run.complete()
    assert (runtime.run.files.merge_only, runtime.run.files.repositories[0].push) == (True, True)
