"""Every test of the store runs on SQLite and on PostgreSQL."""

import io
from contextlib import ExitStack, closing

import pytest

from taskyard.cli.commands import doctor
from taskyard.rpc.channels import Endpoint
from tests.store import command_line
from tests.store.harness import MEMBER, Store
from tests.support.postgres import scratch_database


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def migrated_store(request, tmp_path_factory):
    with ExitStack() as stack:
        if request.param == "postgres":
            url = stack.enter_context(scratch_database(request.getfixturevalue("postgres_server")))
        else:
            url = f"sqlite:///{tmp_path_factory.mktemp('store') / 'taskyard.db'}"
        yield stack.enter_context(closing(Store(url)))


@pytest.fixture
def store(migrated_store):
    """Empty but for the agents `coder` and `reviewer`."""
    migrated_store.reset()
    yield migrated_store
    assert migrated_store.unsaved_changes() == []


@pytest.fixture
def runtime(store):
    return store.runtime()


@pytest.fixture
def cli(store, monkeypatch, tmp_path):
    """Runs the `taskyard` command as a member, and returns what it printed."""
    monkeypatch.setattr(Endpoint, "channel", lambda *_: command_line.Channel(store))
    monkeypatch.setenv("TASKYARD_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("TASKYARD_TOKEN", MEMBER)
    return command_line.run


@pytest.fixture
def diagnose(cli, monkeypatch):
    """Runs `doctor` on a machine that has nothing wrong with it, expecting an exit code."""
    monkeypatch.setattr(doctor, "_check_machine", lambda *_: ([], {}, []))
    return lambda code: cli("doctor", code)


@pytest.fixture
def at_terminal(monkeypatch):
    """Makes the command look as if it ran at a terminal, at which these lines are typed."""

    def sit_down(*lines, output_captured=False):
        monkeypatch.setattr("os.isatty", lambda descriptor: descriptor == 0 or not output_captured)
        keyboard = io.StringIO("".join(f"{line}\n" for line in lines))
        keyboard.isatty = lambda: True
        monkeypatch.setattr("sys.stdin", keyboard)

    return sit_down
