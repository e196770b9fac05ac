"""Fixtures for the connector's tests."""

from contextlib import ExitStack

import pytest

from tests.support.lab import Lab
from tests.support.receivers import Mailpit, Receiver


@pytest.fixture(scope="session")
def mailpit(tmp_path_factory):
    """One mail server for all tests, so each test uses addresses of its own."""
    with Lab(tmp_path_factory.mktemp("mail")) as lab:
        yield Mailpit(lab)


@pytest.fixture
def make_receiver():
    with ExitStack() as stack:
        yield lambda: stack.enter_context(Receiver())


@pytest.fixture
def receiver(make_receiver):
    return make_receiver()
