"""Random graphs under random failures, verdicts and cancellations."""

import contextlib
import itertools

from hypothesis import given, settings
from hypothesis import strategies as st

from taskyard.core.errors import FailedPrecondition
from tests.store.harness import word, work

REVIEWS = [None, None, {"by": "REVIEWER_PERSON"}, {"agent": "reviewer", "max_reviews": 1}]
ACTIONS = ["succeed"] * 6 + ["approve"] * 2
ACTIONS += ["fail", "lose", "skip_gate", "reject", "cancel", "retry", "rerun", "resume", "change", "wait"]
ACTIONS += ["ask", "ask", "answer", "release", "late", "spend", "stop", "continue"]


@st.composite
def graphs(draw):
    nodes = []
    for number in range(draw(st.integers(1, 5))):
        nodes.append(
            {
                "id": f"n{number}",
                "needs": [node["id"] for node in nodes if draw(st.booleans())],
                "check": draw(st.sampled_from(["", "make test"])),
                "review": draw(st.sampled_from(REVIEWS)),
                "max_retries": draw(st.integers(0, 1)),
            }
        )
    return draw(st.permutations(nodes))


def is_live(run):
    return not run.task.attempts[run.attempt.number - 1].HasField("end_time")


class History:
    def __init__(self, store, nodes, max_parallel):
        store.reset()
        self.store, self.runtime, self.max_parallel = store, store.runtime(), max_parallel
        self.commits = (f"{number:040}" for number in itertools.count(1))
        self.checked, self.approved = set(), set()
        limits = {"max_retries": 1, "budget": {"tokens": 100}}
        self.issue = store.run_workflow(nodes, limits, max_parallel=max_parallel, approval=True)

    def end_run(self, run, action):
        task = run.task
        if action in ("fail", "lose"):
            run.fail("agent_error" if action == "fail" else "runtime_recovery")
        elif word(task, "source") == "review":
            if action == "succeed" and is_live(run):
                self.review(task.node, "approve", run.start().token)
            run.complete()
        else:
            commit = next(self.commits)
            if action == "succeed":
                self.checked.add(commit)
            run.complete(work=work(commit), check={"passed": action == "succeed", "commit": commit})

    def disturb(self, run, action):
        if action == "release":
            run.finish("released")
        elif action == "spend":
            run.report(usage={"input_tokens": 60})
        elif action == "late":
            run.start().runtime.die()
            self.runtime.silent = False
            self.runtime.connect()
            self.end_run(run, "succeed")
        elif is_live(run) and word(run.task, "source") == "step":
            self.store.CreateComment(run.token, body="Which?", kind="COMMENT_KIND_QUESTION")

    def questions(self):
        return [
            each for each in self.store.ListComments(issue="1", page_size=1000).comments if each.awaits_answer
        ]

    def review(self, node, decision, *token):
        commit = self.store.steps(self.issue)[node].commit
        self.store.ReviewStep(
            *token, issue="1", node=node, decision=f"DECISION_{decision.upper()}", reasons="So."
        )
        if decision == "approve":
            self.approved.add(commit)

    def act(self, action, choice):
        store, runs = self.store, self.runtime.runs
        steps = list(store.steps(self.issue).values())
        step = steps[choice % len(steps)]
        if action in ("succeed", "fail", "lose", "skip_gate") and runs:
            self.end_run(runs[choice % len(runs)], action)
        elif action in ("ask", "release", "late", "spend") and runs:
            self.disturb(runs[choice % len(runs)], action)
        elif action == "answer":
            for question in self.questions()[:1]:
                store.CreateComment(question_id=question.id, body="That one.")
        elif action == "stop":
            store.CancelIssue(issue="1")
        elif action == "continue":
            store.ContinueIssue(issue="1", raise_cap=True)
        elif action in ("approve", "reject"):
            for waiting in [step for step in steps if word(step) in ("waiting_review", "reviewing")][:1]:
                self.review(waiting.node, action)
        elif action in ("cancel", "retry"):
            getattr(store, f"{action.title()}Step")(issue="1", node=step.node)
        elif action == "rerun":
            tasks = store.tasks()
            store.RerunIssue(issue="1", task_id=tasks[choice % len(tasks)].id)
        elif action == "resume":
            store.ResumeIssue(issue="1")
        elif action == "change":
            store.RequestIssueChanges(issue="1", feedback="Again.", nodes=[step.node])
        else:
            store.wait(15)

    def check(self):
        self.store.sync()
        steps, issue = self.store.steps(self.issue), self.store.issue(self.issue)
        assert (
            sum(word(step) in ("running", "retrying", "reviewing") for step in steps.values())
            <= self.max_parallel
        )
        asking = {question.author.task_id for question in self.questions()}
        assert asking <= {step.task_id for step in steps.values()}, "a question ends with its work"
        for step in steps.values():
            if step.task_id in asking:
                assert word(step) in ("running", "retrying") or step.awaits_answer
            assert not step.awaits_answer or step.task_id in asking
            if word(step) not in ("pending", "cancelled"):
                assert all(word(steps[need]) == "done" for need in step.needs)
            if word(step) == "done":
                assert not step.check or step.commit in self.checked
                assert not step.HasField("review") or step.commit in self.approved
        if word(issue) == "review_pending":
            assert {word(step) for step in steps.values()} == {"done"}
        if issue.settled:
            reviews_due = any(word(step) == "waiting_review" for step in steps.values())
            assert (
                word(issue) == "review_pending"
                or issue.retry_paused
                or (reviews_due and (self.store.inbox("review") or self.store.inbox("question")))
            )
        return issue


@settings(max_examples=max(settings().max_examples // 8, 12))
@given(
    nodes=graphs(),
    max_parallel=st.integers(1, 3),
    actions=st.lists(st.tuples(st.sampled_from(ACTIONS), st.integers(0, 9)), min_size=8, max_size=25),
)
def test_no_step_passes_a_gate_unduly_and_every_issue_ends(migrated_store, nodes, max_parallel, actions):
    history = History(migrated_store, nodes, max_parallel)
    for action, choice in actions:
        with contextlib.suppress(FailedPrecondition):
            history.act(action, choice)
        history.check()

    migrated_store.UpdateIssue(issue={"id": "1"}, update_mask={"paths": ["budget"]})
    for _ in range(80):
        issue = history.check()
        if word(issue) == "review_pending":
            return
        needed = "answer" if history.questions() else "approve" if issue.settled else "succeed"
        history.act("resume" if issue.retry_paused else needed, 0)
    raise AssertionError(f"The issue never ended: {issue}")
