"""What one person asks of another."""

from taskyard.core.remedies import Remedy
from tests.store.remedies import scenario
from tests.store.team import add_person


@scenario(Remedy.READ_MENTION)
def mentioned_person(store, cli):
    add_person(store, "ada")
    store.comment(store.file_issue(), "@ada have a look")
    yield cli("inbox list")
    assert not store.inbox()
