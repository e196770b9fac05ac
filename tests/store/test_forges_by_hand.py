"""What the connector finds when an issue with a pull request is held, rewound or picked."""

import pytest

from taskyard.client.documents import read_documents
from taskyard.core.forges import pulls, wording
from tests.store.harness import OPERATOR, word, work
from tests.store.test_forges import SET_UP
from tests.store.test_rewinding import ONE, TWO
from tests.store.test_takeovers import take

SHOP = [{"name": "shop"}]


@pytest.fixture
def runtime(store):
    store.Apply(OPERATOR, documents=read_documents(SET_UP, "set-up")[::-1])
    return store.runtime(capabilities=["files", "forge"])


def finish(run, head, start="0" * 40, output="Done."):
    """End a run as a runtime does, which pushes its branch if it is told to."""
    made = work(head, start) | {"runtime_id": run.runtime.id}
    pushed = run.files.repositories[0].pull_request
    made["repositories"][0] |= {"name": "shop", "branch": run.files.branch, "pushed": pushed}
    made["checkpoint_id"] = run.start().upload({"total.diff": b"+all\n"}, work=made).id
    return run.complete(output, work=made)


def link(store):
    [found] = store.ListForgeLinks().links
    return found


def test_a_held_issue_is_not_finished_and_its_ticket_says_so(store, runtime):
    issue = store.file_issue(assignee="coder", repositories=SHOP)
    finish(runtime.run, ONE)
    assert pulls.is_finished(store.issue(issue))
    take(store)
    assert not pulls.is_finished(store.issue(issue))
    assert "**Taken over**" in wording.status(store.issue(issue), link(store), "", "", "", 60_000)


def test_a_rewind_replaces_the_pull_request_before_that_can_be_merged(store, runtime):
    issue = store.file_issue(assignee="coder", repositories=SHOP)
    first = finish(runtime.run, ONE)
    store.comment(issue, "Go astray.")
    finish(runtime.run, TWO, start=ONE)

    store.RewindIssue(issue="1", task_id=first.task.id)
    store.sync()

    assert not pulls.is_finished(store.issue(issue))
    assert runtime.run.files.merge_only
    finish(runtime.run, ONE, start=ONE, output="")
    latest = link(store).runs[-1]
    assert (latest.commit, list(latest.answer_task_ids)) == (ONE, [first.task.id])
    assert latest.branch != first.files.branch
    assert (word(store.issue(issue)), store.issue(issue).work.commit) == ("review_pending", ONE)


def test_the_pull_request_of_a_picked_try_has_its_answer(store, runtime):
    store.file_issue(tries=["coder", "reviewer"], repositories=SHOP)
    tried = {run.agent.name: finish(run, ONE) for run in list(runtime.runs)}
    store.PickTry(issue="1", agent="coder")
    store.sync()
    finish(runtime.run, ONE, start=ONE, output="")
    assert list(link(store).runs[-1].answer_task_ids) == [tried["coder"].task.id]
