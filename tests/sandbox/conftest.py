"""Fixtures that run agents in real sandboxes. Only `tests/sandbox/run` sets the stage for them."""

import socket
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.sandbox.rig import Rig
from tests.sandbox.servers import Server
from tests.support.ordinary_user import OrdinaryUser


@pytest.fixture(scope="session", autouse=True)
def _no_real_network():
    interfaces = [name for _, name in socket.if_nameindex()]
    is_staged = Path("/etc/hosts").read_text() == Path(__file__).with_name("hosts").read_text()
    if not is_staged or any(name.startswith(("e", "w")) for name in interfaces):
        pytest.fail("These tests run only without a network. Use `make test-sandbox`.", pytrace=False)


@pytest.fixture(scope="session")
def user(tmp_path_factory):
    return OrdinaryUser(tmp_path_factory.mktemp("user"))


@pytest.fixture
def rig(workspace, user):
    return Rig(workspace, user)


@pytest.fixture
def serve():
    """Starts web servers. It takes what `Server` takes."""
    with ExitStack() as stack:
        yield lambda *args, **options: stack.enter_context(Server(*args, **options))
