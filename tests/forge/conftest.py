"""The forges under test. Each is started once, and each test makes a repository of its own."""

import httpx
import pytest

from tests.forge.gitea import Gitea
from tests.forge.stand_ins.github import GitHub
from tests.forge.stand_ins.gitlab import GitLab
from tests.forge.stand_ins.server import StandIn
from tests.support.lab import Lab

pytest.register_assert_rewrite("tests.forge.story")

# Each takes a lab, and has the attributes `url`, `secrets`, `record()` and `project()`.
FORGES = {"gitea": Gitea, "github": GitHub, "gitlab": GitLab}


@pytest.fixture(scope="session")
def forges(tmp_path_factory):
    """A function that gives the running forge of a type."""
    started = {}
    with Lab(tmp_path_factory.mktemp("forges")) as lab:
        yield lambda kind: started.get(kind) or started.setdefault(kind, FORGES[kind](lab))


@pytest.fixture(params=FORGES)
def forge(request, forges):
    yield (forge := forges(request.param))
    if isinstance(forge, StandIn):
        forge.check()


@pytest.fixture
def http():
    with httpx.Client(timeout=60, trust_env=False) as client:
        yield client


@pytest.fixture
def gitea(forges):
    return forges("gitea")
