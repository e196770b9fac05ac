"""Random histories of tasks, runtimes and faults, held against the promises after every step."""

import contextlib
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
from tests.store.harness import TIMINGS, word
from tests.store.test_verdicts import timings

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
        self.windows = dict.fromkeys(self.runtimes, 45)

    @property
    def runs(self):
        return [run for runtime in self.runtimes for run in runtime.runs]

    @property
    def live_runs_on_issues(self):
        runs = (run for run in self.runs if run.issue_id)
        return [run for run in runs if not run.task.attempts[run.attempt.number - 1].HasField("end_time")]

    @rule(agent=st.sampled_from(["coder", "reviewer"]), priority=st.integers(-1, 1))
    def submit(self, agent, priority):
        self.accepted.add(self.store.submit(agent=agent, priority=priority).id)

    @rule(body=st.sampled_from(["Go on.", "@coder too", "@reviewer look"]))
    def comment(self, body):
        self.accepted.update(task.id for task in self.store.comment(self.issue, body).tasks)

    @precondition(lambda self: self.live_runs_on_issues)
    @rule(choice=choices, what=st.sampled_from(["ask", "mention", "file"]))
    def talk_back(self, choice, what):
        run = pick(self.live_runs_on_issues, choice)
        if what == "file":
            self.store.CreateIssue(
                run.token, issue={"title": "More", "assignee": "reviewer", "priority": 100}
            )
        else:
            kind = "COMMENT_KIND_QUESTION" if what == "ask" else "COMMENT_KIND_MESSAGE"
            self.store.CreateComment(
                run.token, body="Which?" if what == "ask" else "@reviewer look", kind=kind
            )

    @precondition(lambda self: self.runs)
    @rule(choice=choices, tokens=st.sampled_from([10, 100]))
    def spend(self, choice, tokens):
        pick(self.runs, choice).report(usage={"input_tokens": tokens})

    @rule(cap=st.sampled_from([{}, {"tokens": 50}, {"tasks": 2}]))
    def set_cap(self, cap):
        self.store.UpdateIssue(issue={"id": "1", "budget": cap}, update_mask={"paths": ["budget"]})

    @rule(call=st.sampled_from(["CancelIssue", "ContinueIssue", "ApproveIssue"]))
    def steer(self, call):
        with contextlib.suppress(FailedPrecondition):
            getattr(self.store, call)(issue="1")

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

    @precondition(lambda self: self.runs)
    @rule(choice=choices)
    def succeed_late(self, choice):
        run = pick(self.runs, choice).start()
        self.lose_runtime(self.runtimes.index(run.runtime), 105)
        self.reconnect(self.runtimes.index(run.runtime), forget=False, window=45)
        self.finished_runs.append(run.complete(f"from attempt {run.attempt.number}"))

    @rule(choice=choices, forget=st.booleans(), window=st.sampled_from([45, 90]))
    def reconnect(self, choice, forget, window):
        """It may reach a scheduler with a longer offline window than that of the one which judges."""
        runtime = pick(self.runtimes, choice)
        runtime.silent = False
        if forget:
            runtime.runs.clear()
        self.store.timings, self.windows[runtime] = timings(offline_after=window), window
        runtime.connect()
        self.store.timings = TIMINGS

    @rule(choice=choices, seconds=st.sampled_from([60, 105]))
    def lose_runtime(self, choice, seconds):
        runtime = pick(self.runtimes, choice)
        has_lease = not runtime.silent
        if has_lease:
            runtime.beat()
        runtime.silent = True
        self.store.wait(seconds)
        if has_lease and seconds < self.windows[runtime]:
            assert word(self.store.GetRuntime(runtime=runtime.id).runtime) == "online", "the lease holds"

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
        for question in self.store.ListComments(issue="1", page_size=1000).comments:
            if question.awaits_answer:
                assert [word(task) for task in tasks if task.id == question.author.task_id] != ["cancelled"]
        issue = self.store.issue(self.issue)
        caused = [task for task in tasks if task.issue_id == issue.id or issue.id in task.cause_issue_ids]
        spent = issue.usage.input_tokens + issue.caused_usage.input_tokens
        assert spent == sum(task.usage.input_tokens for task in caused)
        assert all(task in caused and task.priority <= 0 for task in tasks if task.chain_id and task.issue_id)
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
        self.set_cap({})
        self.store.wait(700)  # That outlasts the longest pause after a runtime has handed a task back.
        while self.runs:
            self.runs[0].complete()
        assert [task for task in self.store.tasks() if word(task) in OPEN] == []


def test_tasks_keep_their_promises_in_any_history(migrated_store):
    examples = max(settings().max_examples // 4, 1)
    run_state_machine_as_test(
        lambda: Tasks(migrated_store), settings=settings(max_examples=examples, stateful_step_count=30)
    )
