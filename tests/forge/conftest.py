"""The forges under test. Each is started once, and each test makes a repository of its own."""

import pytest

from tests.forge.gitea import Gitea
from tests.support.lab import Lab

pytest.register_assert_rewrite("tests.forge.story")

# Each takes a lab, and has the attributes `url`, `secrets`, `record()` and `project()`.
FORGES = {"gitea": Gitea}


@pytest.fixture(scope="session")
def forges(tmp_path_factory):
    """A function that gives the running forge of a type."""
    started = {}
    with Lab(tmp_path_factory.mktemp("forges")) as lab:
        yield lambda kind: started.get(kind) or started.setdefault(kind, FORGES[kind](lab))


@pytest.fixture(params=FORGES)
def forge(request, forges):
    return forges(request.param)


@pytest.fixture
def gitea(forges):
    return forges("gitea")
