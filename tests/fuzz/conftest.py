import pytest

from tests.fuzz.bounds import bounded


@pytest.fixture
def within_bounds(tmp_path):
    """Use it in a `with`. The inputs of tests that do so would take a slow parser minutes or hours."""
    return bounded(tmp_path)
