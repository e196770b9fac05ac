import os
import shutil
from pathlib import Path

import pytest

from tests.support.manual import ROOT


@pytest.fixture(scope="session")
def tools():
    if not (folder := os.environ.get("TASKYARD_TEST_CLIENT_TOOLS")):
        pytest.skip("`make test-clients` installs what these tests need.")
    return Path(folder)


@pytest.fixture
def equip(tools):
    """Gives a workspace grpcurl, protoc and Node, and of this project only the protos and the examples."""

    def equip(workspace):
        for name in ("grpcurl", "protoc", "node"):
            (workspace.programs / name).symlink_to(tools / "bin" / name)
        for name in ("protos/taskyard/v1", "docs/examples/node"):
            shutil.copytree(ROOT / name, workspace.folder / name)
        (workspace.folder / "node_modules").symlink_to(tools / "examples/node_modules")
        return workspace

    return equip
