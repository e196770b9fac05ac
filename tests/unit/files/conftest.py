import asyncio
import os

import pytest

from tests.support.environment import link_programs
from tests.support.repository import Repository
from tests.unit.files.yard import Yard


@pytest.fixture(autouse=True)
def programs(tmp_path_factory, monkeypatch):
    """The only folder on PATH. The home is empty, so git has no settings."""
    folder = tmp_path_factory.mktemp("environment")
    programs = link_programs(folder / "bin")
    for name in [name for name in os.environ if name.startswith(("GIT_", "XDG_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", str(programs))
    monkeypatch.setenv("HOME", str(folder))
    return programs


@pytest.fixture
def yard(tmp_path, shared_guard):
    with asyncio.Runner() as runner:
        yard = Yard(tmp_path, runner)
        yield yard
        yard.close()


@pytest.fixture
def a(yard):
    return yard.machine("a")


@pytest.fixture
def b(yard):
    return yard.machine("b")


@pytest.fixture
def project(tmp_path):
    return Repository(tmp_path / "project")


@pytest.fixture
def remote(project, tmp_path):
    """A bare copy of the project, which is the project's origin."""
    path = tmp_path / "remote.git"
    project.git("clone", "--quiet", "--bare", ".", path)
    project.git("remote", "add", "origin", path)
    return path
