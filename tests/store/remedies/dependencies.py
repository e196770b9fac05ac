"""Issues that wait for other issues."""

from taskyard.core.remedies import Remedy
from tests.store.night import finish, running
from tests.store.remedies import scenario


@scenario(Remedy.DROP_BLOCKER)
def archived_blocker(store, runtime, cli):
    store.file_issue()
    store.file_issue(assignee="coder", after=[1])
    cli("issue archive 1")
    yield cli("inbox list")
    assert (running(store, runtime), store.inbox()) == ([2], [])


@scenario(Remedy.RAISE_REVIEW_LIMIT)
def too_many_open_reviews(store, runtime, cli):
    cli("workspace update default --max-open-reviews 1")
    finish(runtime, store.file_issue(assignee="coder"), "a")
    store.file_issue(assignee="coder")
    yield cli("issue get 2")
    assert running(store, runtime) == [2]
