"""Each test here runs once for every commit in `releases.txt`."""

import pytest

from tests.upgrade.releases import COMMITS, python_of

pytest.register_assert_rewrite("tests.upgrade.team")


@pytest.fixture(scope="session", params=COMMITS)
def released(request):
    return python_of(request.param)
