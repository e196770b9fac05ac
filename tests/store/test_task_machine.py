"""Random histories of tasks, runtimes and faults, held against the promises after every step."""

from collections import Counter

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from taskyard.core.errors import FailedPrecondition
from tests.store.harness import word

OPEN = ("queued", "dispatched", "running")
choices = st.integers(0, 99)


def pick(items, choice):
    return items[choice % len(items)]


class Tasks(RuleBasedStateMachine):
    def __init__(self, store):
        super().__init__()
        store.reset()
        store.agent("coder", max_concurrent=3)
        self.store = store
        self.runtimes = [store.runtime(name, slots=2) for name in "ab"]
        self.issue = store.file_issue(assignee="coder")
        self.accepted = {store.submit().id}
        self.finished_runs = []
        self.outcomes = {}

    @property
    def runs(self):
        return [run for runtime in self.runtimes for run in runtime.runs]

    @rule(agent=st.sampled_from(["coder", "reviewer"]), priority=st.integers(-1, 1))
    def submit(self, agent, priority):
        self.accepted.add(self.store.submit(agent=agent, priority=priority).id)

    @rule(body=st.sampled_from(["Go on.", "@coder too", "@reviewer look"]))
    def comment(self, body):
        self.accepted.update(task.id for task in self.store.comment(self.issue, body).tasks)

    @rule(agent=st.sampled_from(["coder", "reviewer", None]))
    def assign_or_rerun(self, agent):
        answer = self.store.AssignIssue(issue="1", agent=agent) if agent else self.store.RerunIssue(issue="1")
        self.accepted.add(answer.task.id)

    @rule(choice=choices)
    def cancel(self, choice):
        task = pick(self.store.tasks(), choice)
        try:
            self.store.CancelTask(task=task.id)
        except FailedPrecondition:
            assert word(task) in ("completed", "failed")

    @precondition(lambda self: self.runs)
    @rule(choice=choices)
    def start(self, choice):
        pick(self.runs, choice).start(f"session-{choice}")

    @precondition(lambda self: self.runs)
    @rule(
        choice=choices,
        end=st.sampled_from(["completed", "released", "agent_error", "timeout", "runtime_recovery"]),
    )
    def finish(self, choice, end):
        run = pick(self.runs, choice)
        answer = f"from attempt {run.attempt.number}"
        run.finish(end, output=answer) if end in ("completed", "released") else run.fail(end)
        self.finished_runs.append(run)

    @precondition(lambda self: self.finished_runs)
    @rule(choice=choices)
    def report_again(self, choice):
        run = pick(self.finished_runs, choice)
        before = run.task.attempts[run.attempt.number - 1]
        assert run.complete("A repeat.").task.attempts[run.attempt.number - 1] == before

    @rule(choice=choices, forget=st.booleans())
    def reconnect(self, choice, forget):
        runtime = pick(self.runtimes, choice)
        runtime.silent = False
        if forget:
            runtime.runs.clear()
        runtime.connect()

    @rule(choice=choices)
    def lose_runtime(self, choice):
        pick(self.runtimes, choice).die()

    @rule(seconds=st.sampled_from([15, 400, 10_000]))
    def wait(self, seconds):
        self.store.wait(seconds)

    @invariant()
    def promises_hold(self):
        self.store.sync()
        tasks = self.store.tasks()
        assert self.accepted <= {task.id for task in tasks}
        live = [(task, a) for task in tasks for a in task.attempts if word(a) in ("dispatched", "running")]
        assert max(Counter(attempt.runtime_id for _, attempt in live).values(), default=0) <= 2
        assert sum(task.agent == "coder" for task, _ in live) <= 3
        lanes = [(task.issue_id or task.id, task.agent) for task, _ in live]
        assert len(set(lanes)) == len(lanes)
        for task in tasks:
            self.check_task(task, [attempt for owner, attempt in live if owner is task])
        issue = self.store.issue(self.issue)
        if word(issue) == "in_progress":
            assert any(t.issue_id and t.agent == issue.assignee and word(t) in OPEN for t in tasks)

    def check_task(self, task, live):
        status = word(task)
        assert live == ([task.attempts[-1]] if status in ("dispatched", "running") else [])
        assert sum(word(attempt) != "released" for attempt in task.attempts) <= 2
        assert "agent_error" not in [word(attempt, "failure_reason") for attempt in task.attempts[:-1]]
        if status == "queued":
            assert word(task, "wait_reason") not in ("", "next_in_line"), "whatever could start has started"
        if status == "failed":
            assert task.failure_reason
            assert task.failure_message
        if status == "completed":
            assert task.output == f"from attempt {len(task.attempts)}"
        if task.id in self.outcomes or status in ("completed", "cancelled"):
            assert self.outcomes.setdefault(task.id, status) == status

    def teardown(self):
        """With healthy runtimes, everything ends."""
        assert self.store.unsaved_changes() == []
        for runtime in self.runtimes:
            runtime.silent = False
            runtime.connect()
        self.store.wait(15)
        while self.runs:
            self.runs[0].complete()
        assert [task for task in self.store.tasks() if word(task) in OPEN] == []


def test_tasks_keep_their_promises_in_any_history(migrated_store):
    examples = max(settings().max_examples // 4, 1)
    run_state_machine_as_test(
        lambda: Tasks(migrated_store), settings=settings(max_examples=examples, stateful_step_count=30)
    )
