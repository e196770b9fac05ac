"""Fixtures that put a real coding tool on a runtime. Only `tests/tools/run` sets the stage for them."""

import os
from pathlib import Path

import pytest

from tests.tools.rig import Rig
from tests.tools.setups import has_network


@pytest.fixture(scope="session")
def installed():
    """The folder with links to the tools."""
    if "TASKYARD_TEST_TOOLS" not in os.environ or has_network():
        pytest.fail("Real tools run only without a network. Use `make test-tools`.", pytrace=False)
    return Path(os.environ["TASKYARD_TEST_TOOLS"], "bin")


@pytest.fixture
def make_rig(installed, workspace):
    rigs = []

    def make_rig(tool, workspace=workspace, ordinary_user=None):
        rigs.append(Rig(tool, workspace, installed, ordinary_user))
        return rigs[-1]

    yield make_rig
    for rig in rigs:
        rig.model.close()
