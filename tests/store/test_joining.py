"""Invitations, the tokens that they yield, runtimes that have an owner, and draining from afar."""

from datetime import timedelta

import pytest

from taskyard.core import times
from taskyard.core.errors import AlreadyExists, FailedPrecondition, PermissionDenied, Unauthenticated
from tests.store.harness import MEMBER, OPERATOR, RUNTIME, word


def join(store, code, name="laptop", **fields):
    return store.JoinRuntime("", code=code, runtime_id=f"runtime-{name}", name=name, **fields).token


def joined(store, name="laptop", as_token=MEMBER, **invitation):
    return store.runtime(
        name, token=join(store, store.InviteRuntime(as_token, **invitation).code, name).secret
    )


def person(store, name):
    store.CreatePerson(OPERATOR, person={"name": name})
    return store.CreateToken(OPERATOR, token={"person": name, "kind": "TOKEN_KIND_MEMBER"}).token.secret


def test_an_invitation_works_once_though_a_repeated_request_gets_its_answer(store):
    code = store.InviteRuntime().code
    token = join(store, code, request_id="first")
    assert join(store, code, request_id="first") == token
    with pytest.raises(Unauthenticated, match="has been used; ask for a new line"):
        join(store, code, "another")


@pytest.mark.parametrize("why", ["has expired", "is not known", "token that has ended"])
def test_an_invitation_that_does_not_hold_says_why(store, why):
    maker = store.CreateToken(token={"kind": "TOKEN_KIND_MEMBER"}).token
    code = store.InviteRuntime(maker.secret, valid_for=timedelta(minutes=5)).code
    if why == "has expired":
        store.skew += 5 * times.MINUTE
    elif why == "is not known":
        code += "0"
    else:
        store.RevokeToken(token=maker.id)
    with pytest.raises(Unauthenticated, match=why):
        join(store, code)


def test_an_invitation_ends_with_its_workspace(store):
    store.CreateWorkspace(OPERATOR, workspace={"name": "other"})
    code = store.InviteRuntime(OPERATOR, in_workspace="other").code
    store.DeleteWorkspace(OPERATOR, workspace="other")
    with pytest.raises(Unauthenticated, match="is not known"):
        join(store, code)


def test_the_token_outlives_the_invitation_but_not_the_token_that_invited(store):
    expiry = times.timestamp(store.now + 3 * times.HOUR)
    maker = store.CreateToken(token={"kind": "TOKEN_KIND_MEMBER", "expire_time": expiry}).token
    token = join(store, store.InviteRuntime(maker.secret).code)
    assert (token.expire_time, token.maker_id, token.runtime_id) == (expiry, maker.id, "runtime-laptop")


def test_a_joined_runtime_and_its_token_serve_only_each_other(store, runtime):
    store.submit()
    laptop = joined(store)
    with pytest.raises(PermissionDenied, match="not this runtime's own"):
        runtime.connect(laptop.token)
    with pytest.raises(PermissionDenied):
        store.runtime("new", token=laptop.token)
    with pytest.raises(PermissionDenied):
        laptop.connect(RUNTIME)
    runtime.token = laptop.token
    with pytest.raises(FailedPrecondition, match="did not run on that runtime"):
        runtime.run.upload({"files": b"forged"})
    with pytest.raises(AlreadyExists, match="already known"):
        join(store, store.InviteRuntime().code, "a")


def test_a_joined_runtime_is_kept_while_away_and_deleting_it_ends_its_token(store):
    laptop = joined(store)
    laptop.die()
    store.skew += 30 * times.DAY
    store.sweep()
    store.DeleteRuntime(runtime="laptop")
    with pytest.raises(Unauthenticated, match="revoked"):
        laptop.connect()


def test_a_runtime_with_an_owner_takes_only_their_work_and_only_they_change_that(store):
    ann, bob = person(store, "ann"), person(store, "bob")
    laptop = joined(store, as_token=ann, owner="ann")
    bobs, anns = (store.SubmitTask(token, agent="coder", prompt="Do it.").task for token in (bob, ann))
    store.sync()
    assert laptop.run.attempt.task_id == anns.id
    assert "only its owner's work, and this is bob's" in store.task(bobs).wait_message

    for_everyone = {"runtime": {"id": laptop.id}, "update_mask": {"paths": ["owner"]}}
    with pytest.raises(PermissionDenied):
        store.UpdateRuntime(bob, **for_everyone)
    with pytest.raises(PermissionDenied):
        store.InviteRuntime(bob, owner="ann")
    store.UpdateRuntime(ann, **for_everyone)
    store.sync()
    assert len(laptop.runs) == 2


def test_draining_moves_a_run_with_its_session_and_files_and_costs_no_attempt(store, runtime):
    task = store.submit()
    run, other = runtime.run.start("s1"), store.runtime("b")
    assert store.DrainRuntime(runtime="a").runtime.paused
    store.sync()
    assert (runtime.cancels, other.runs) == ([run.attempt], [])
    saved = run.upload({"files": b"half done"})
    run.finish("stopped", work=saved.work)

    assert (other.run.session_id, other.run.files.checkpoints[0].id) == ("s1", saved.id)
    assert [word(attempt) for attempt in store.task(task).attempts] == ["released", "dispatched"]
    assert store.GetRuntime(runtime="a").runtime.used_slots == 0
