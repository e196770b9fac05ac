"""The paths that a repository's settings list."""

import pytest

from taskyard.core.errors import InvalidArgument
from taskyard.core.repositories import PATH_SETTINGS, tidy_paths
from taskyard.v1.repository_pb2 import Repository


def test_paths_as_people_type_them_are_spelled_one_way():
    repository = Repository(setup="npm ci", cache=["./node_modules/", "node_modules", "web//node_modules"])
    tidy_paths(repository)
    assert repository.cache == ["node_modules", "web/node_modules"]


@pytest.mark.parametrize("setting", PATH_SETTINGS)
@pytest.mark.parametrize(
    "path", ["/etc/passwd", "~/.env", "../x", "a/../../x", "a/.Git/config", ".", "", "a\nb"]
)
def test_a_path_that_is_not_among_the_repositorys_files_is_refused(setting, path):
    with pytest.raises(InvalidArgument, match=f"^{setting}: "):
        tidy_paths(Repository(setup="make", **{setting: [path]}))


def test_a_cache_needs_a_setup_and_may_not_hold_a_copied_file():
    with pytest.raises(InvalidArgument, match="needs a `setup`"):
        tidy_paths(Repository(cache=["build"]))
    with pytest.raises(InvalidArgument, match="would be cached"):
        tidy_paths(Repository(setup="make", cache=["build"], copy_files=["build/key"]))
