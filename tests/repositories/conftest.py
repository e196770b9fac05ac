"""The fixtures of `tests/unit/files`, with Git LFS on the PATH."""

import os
import shutil

import pytest

from tests.unit.files.conftest import a, b, programs, project, remote, yard  # noqa: F401


@pytest.fixture(autouse=True)
def git_lfs(programs):  # noqa: F811
    if not (program := shutil.which("git-lfs", path=_PATH)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("git-lfs is not installed")
    (programs / "git-lfs").symlink_to(program)
    return programs / "git-lfs"


_PATH = os.environ["PATH"]  # before a fixture replaces it
