"""What a sandboxed tool can and cannot change in the user's login file."""

import json

import pytest

from taskyard.runtime_agent.sandbox.logins import Login
from taskyard.runtime_agent.system.account import Account

BEFORE = {"vendor": {"type": "oauth", "access": "a1", "refresh": "r1", "expires": 1}, "other": {"key": "k1"}}


@pytest.fixture
def login(tmp_path):
    (home := tmp_path / "home").mkdir()
    (original := tmp_path / "auth.json").write_text(json.dumps(BEFORE))
    login = Login(original, home / "auth.json", home, Account())
    login.sync()
    return login, original, home / "auth.json"


@pytest.mark.parametrize(
    "written",
    [
        json.dumps(BEFORE | {"other": {"key": "!a command"}, "new": {"access": "a2"}}),
        json.dumps({"vendor": {"type": "command", "access": "!a command", "refresh": {}, "expires": "soon"}}),
        '{"vendor": {"expires": NaN}}',
        *("{}", "[]", "", '{"vendor": {"access": "a', "[" * 100_000),
    ],
    ids=range(8),
)
def test_nothing_but_renewed_tokens_comes_back(login, written):
    login, original, copy = login

    copy.write_text(written)
    login.sync()

    assert original.read_text() == json.dumps(BEFORE)


def test_a_link_in_place_of_the_copy_is_not_followed(login, tmp_path):
    login, original, copy = login
    (elsewhere := tmp_path / "elsewhere.json").write_text(text := json.dumps(BEFORE).replace("a1", "a2"))
    copy.unlink()
    copy.symlink_to(elsewhere)

    login.sync()
    assert json.loads(original.read_text()) == BEFORE
    original.write_text("{}")
    login.sync()
    assert (elsewhere.read_text(), copy.read_text()) == (text, "{}")


def test_the_users_own_change_wins_over_the_tools(login):
    login, original, copy = login
    copy.write_text(json.dumps(BEFORE).replace("a1", "tools"))
    original.write_text(json.dumps(BEFORE).replace("a1", "users"))

    login.sync()

    assert "users" in original.read_text()
    assert copy.read_text() == original.read_text()
