"""`max_open_reviews`: no new issue starts while that many wait for people."""

import pytest

from taskyard.task_store.db.records import Records
from tests.store.night import CAPABLE, approve, finish, running, waits


@pytest.fixture
def runtime(store, cli):
    cli("workspace update default --max-open-reviews 2")
    return store.runtime(capabilities=CAPABLE, slots=1)


def fill_the_reviews(store, runtime):
    done = []
    for name in "ab":
        done.append(store.file_issue(assignee="coder"))
        finish(runtime, done[-1], name)
    return done


def test_new_issues_wait_while_other_work_goes_on(store, runtime, cli):
    first, _ = fill_the_reviews(store, runtime)
    third = store.file_issue(assignee="coder", priority=20)
    sentence = "No new issue starts while issues 1 and 2 wait for people: max_open_reviews is 2."
    assert waits(store, third) == ("open_reviews", sentence)
    assert sentence in " ".join(cli("status").split())
    store.submit()
    runtime.run.complete()
    store.comment(first, "One more thing.")
    finish(runtime, first, "a2")
    store.wait(120)
    store.wait(3600)
    assert (running(store, runtime), store.inbox("stuck")) == ([], [])

    approve(store, first)

    assert running(store, runtime) == [3]
    assert "from 1 to 1,000" in cli("workspace update default --max-open-reviews -1", 2)


def test_a_step_at_a_gate_counts_and_a_workflow_that_has_begun_goes_on(store, runtime):
    finish(runtime, store.file_issue(assignee="coder"), "a")
    nodes = [{"id": "plan", "review": {"by": "REVIEWER_PERSON"}}, {"id": "research"}]
    flow = store.run_workflow(nodes, max_parallel=2)
    late = store.file_issue(assignee="coder")
    finish(runtime, flow, "plan")
    finish(runtime, flow, "research")
    assert waits(store, late)[0] == "open_reviews"

    store.ReviewStep(issue=flow.id, node="plan", decision="DECISION_APPROVE")
    assert running(store, runtime) == [3]


@pytest.mark.parametrize("held_by", ["reviews", "a blocker"])
def test_a_turn_does_no_more_for_a_long_backlog(store, runtime, monkeypatch, held_by):
    if held_by == "reviews":
        fill_the_reviews(store, runtime)
    after = [str(store.file_issue().number)] if held_by == "a blocker" else []
    work = []
    parse = Records._parse
    monkeypatch.setattr(Records, "_parse", lambda *row: work.append("record") or parse(*row))

    def cost_with(more):
        store.ImportIssues(
            entries=[{"issue": {"title": "Later", "assignee": "coder"}, "after": after}] * more
        )
        store.submit()
        runtime.run.complete()
        store.database._kept.clear()
        work.clear()
        store.submit()
        runtime.run.complete()
        return len(work)

    assert 0 < cost_with(5) == cost_with(150)


def test_the_limit_is_exported_and_applied(store, runtime, cli, tmp_path):
    exported = cli("export")
    assert exported.endswith("---\nkind: Workspace\nmax_open_reviews: 2\n")
    (path := tmp_path / "team.yaml").write_text(exported)
    cli("workspace update default --max-open-reviews 0")
    assert "Workspace" not in cli("export")
    assert cli("export workspace") == "kind: Workspace\n"

    assert "Workspace default updated" in " ".join(cli(f"apply -f {path}").split())

    assert store.GetWorkspace().workspace.max_open_reviews == 2
    assert "updated" not in cli(f"apply -f {path}")
    path.write_text("kind: workspace\nmaxOpenReviews: 1001\n")
    assert "max_open_reviews: it must be from 1 to 1,000" in cli(f"apply -f {path}", 2)
