"""What a token may pass on to those that it makes, and when it was last used."""

import pytest

from taskyard.core import times
from taskyard.core.errors import Unauthenticated
from tests.store.harness import MEMBER, OPERATOR


def make(store, maker=MEMBER, lasting=0, kind="member", **fields):
    expiry = times.timestamp(store.now + lasting) if lasting else None
    token = {"kind": f"TOKEN_KIND_{kind.upper()}", "expire_time": expiry}
    return store.CreateToken(maker, token=token, **fields).token


def set_expiry(store, caller, token, moment):
    changed = {"id": token.id, "expire_time": moment and times.timestamp(moment)}
    return store.UpdateToken(caller, token=changed, update_mask={"paths": ["expire_time"]}).token.expire_time


def works(store, token):
    try:
        return bool(store.GetCaller(token.secret))
    except Unauthenticated:
        return False


@pytest.mark.parametrize("asked", [0, times.DAY])
def test_a_token_cannot_make_one_that_outlives_it(store, asked):
    maker = make(store, lasting=times.MINUTE)
    child = make(store, maker.secret, asked)
    store.skew += times.MINUTE
    assert not works(store, child)
    assert (child.expire_time, child.maker_id) == (maker.expire_time, maker.id)


def test_a_token_cannot_extend_itself_or_another_past_its_own_end(store):
    maker = make(store, lasting=times.HOUR)
    child = make(store, maker.secret, times.MINUTE)
    for token in (maker, child):
        for asked in (None, store.now + times.DAY):
            assert set_expiry(store, maker.secret, token, asked) == maker.expire_time
    tomorrow = store.now + times.DAY
    assert times.micros(set_expiry(store, maker.secret, make(store), tomorrow)) == tomorrow
    assert times.micros(set_expiry(store, MEMBER, child, tomorrow)) == tomorrow


def test_rotation_leaves_the_new_token_working(store):
    old = make(store)
    new = make(store, old.secret)
    set_expiry(store, new.secret, old, store.now + times.MINUTE)
    store.RevokeToken(new.secret, token=old.id)
    store.skew += times.DAY
    assert (works(store, old), works(store, new)) == (False, True)


def test_revoking_descendants_reaches_through_revoked_tokens_and_into_other_workspaces(store, cli):
    store.CreateWorkspace(OPERATOR, workspace={"name": "other"})
    root, bystander = make(store, OPERATOR, kind="operator"), make(store)
    child = make(store, root.secret, in_workspace="other")
    grandchild = make(store, child.secret)
    store.RevokeToken(child.secret, token=child.id)
    assert len(store.RevokeToken(OPERATOR, token=root.id, descendants=True).descendants) == 1
    assert [works(store, token) for token in (root, grandchild, bystander)] == [False, False, True]

    made = make(store, bystander.secret)
    assert "1 token that" in cli(f"token revoke {bystander.id} --descendants")
    assert not works(store, made)


def test_last_use_is_noted_without_a_turn_and_at_most_once_a_minute(store, runtime, cli):
    token, unused = make(store), make(store)

    def last_use(key):
        store.loop.run_until_complete(store.database.idle())
        return times.micros(store.GetToken(token=key).token.last_use_time)

    turns = [kept.number for kept in store.database._kept.values()]
    store.GetCaller(token.secret)
    first = last_use(token.id)
    store.ListAgents(token.secret)
    assert (last_use(token.id), last_use(unused.id)) == (first, 0)
    assert first > times.micros(token.create_time)
    assert all(kept.number in turns for kept in store.database._kept.values())

    store.wait(600)
    assert last_use("runtime") > store.now - times.MINUTE
    assert "last used" in cli("token list").lower()
