"""Git credentials on their way from the connector to a runtime."""

from datetime import timedelta

import pytest

from taskyard.core.errors import DataLoss, FailedPrecondition, InvalidArgument, PermissionDenied
from taskyard.core.forges.sealing import Recipient, seal
from taskyard.task_store.db import schema
from taskyard.v1.credential_pb2 import GitCredential
from tests.store.harness import MEMBER, OPERATOR, RUNTIME

PATIENCE = timedelta(seconds=30)
CREDENTIAL = GitCredential(username="oauth2", password="the-lent-token")


@pytest.fixture
def recipient():
    return Recipient()


@pytest.fixture
def asking(store, recipient):
    """The fields with which a live attempt asks for a credential."""
    forge = {"name": "hub", "type": "gitea", "url": "https://git.example.com", "token_secret": "FORGE_TOKEN"}
    shop = {"name": "shop", "url": "git@git.example.com:team/shop.git", "forge": "hub", "push": True}
    store.Apply(OPERATOR, documents=[{"forge": forge}, {"repository": shop}])
    runtime = store.runtime(capabilities=["files", "forge"])
    store.submit(repositories=[{"name": "shop"}])
    fields = {"runtime_id": runtime.id, "attempt": runtime.run.attempt, "repository": "shop"}
    return fields | {"public_key": recipient.public_key}


def begin(store, asking):
    """Have the runtime wait, and return its call with the loan that the connector sees."""
    call = store.loop.create_task(store.call("BorrowCredential", asking | {"wait": PATIENCE}, RUNTIME))
    [loan] = store.PullLoans(OPERATOR, forge="hub", wait=PATIENCE).loans
    return call, loan


def test_a_credential_passes_sealed_and_leaves_nothing_behind(store, asking, recipient):
    call, loan = begin(store, asking)
    assert (loan.path, loan.write) == ("team/shop", True)
    store.AnswerLoan(OPERATOR, loan=loan.id, sealed=seal(CREDENTIAL, loan.public_key))
    store.AnswerLoan(OPERATOR, loan=loan.id, refusal="A second connector is too late.")
    answer = store.loop.run_until_complete(call)

    assert (answer.url, recipient.open(answer.sealed)) == (
        "https://git.example.com/team/shop.git",
        CREDENTIAL,
    )
    assert CREDENTIAL.password.encode() not in answer.sealed
    with pytest.raises(DataLoss):
        Recipient().open(answer.sealed)
    loans = schema.metadata.tables["loans"]
    assert store.database.read_now(lambda tx: tx.connection.execute(loans.select()).all()) == []


def test_the_connectors_refusal_reaches_the_runtime(store, asking):
    call, loan = begin(store, asking)
    store.AnswerLoan(OPERATOR, loan=loan.id, refusal="There is no such secret.")
    with pytest.raises(FailedPrecondition, match="no such secret"):
        store.loop.run_until_complete(call)


def test_without_a_connector_the_answer_is_empty(store, asking):
    assert not store.BorrowCredential(RUNTIME, **asking).sealed
    assert not store.PullLoans(OPERATOR, forge="hub").loans


def test_only_a_runtime_borrows_and_only_for_its_live_attempts_repositories(store, asking):
    for token in (MEMBER, store.runtimes[0].run.token):
        with pytest.raises(PermissionDenied):
            store.BorrowCredential(token, **asking)
    for wrong in ({"runtime_id": "runtime-b"}, {"repository": "other"}):
        with pytest.raises(FailedPrecondition):
            store.BorrowCredential(RUNTIME, **asking | wrong)
    with pytest.raises(InvalidArgument):
        store.BorrowCredential(RUNTIME, **asking | {"public_key": b"short"})
    store.CancelTask(task=asking["attempt"].task_id)
    with pytest.raises(FailedPrecondition, match="not live"):
        store.BorrowCredential(RUNTIME, **asking)


def test_a_key_that_seals_nothing_is_refused():
    with pytest.raises(InvalidArgument):
        seal(CREDENTIAL, bytes(32))
