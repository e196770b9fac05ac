"""protos/breaking.py, on small repositories of its own."""

import subprocess
import sys

import pytest

from tests.support.manual import ROOT
from tests.support.repository import Repository


def proto(*fields):
    body = "".join(f"string {name} = {number};" for number, name in enumerate(fields, 1))
    return {"protos/task.proto": f'syntax = "proto3"; package taskyard.v1; message Task {{ {body} }}'}


def guard(folder):
    script = ROOT / "protos/breaking.py"
    done = subprocess.run([sys.executable, script], cwd=folder, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


@pytest.fixture
def project(tmp_path):
    """Released with two fields, after a third was dropped."""
    files = {"buf.yaml": (ROOT / "buf.yaml").read_text()}
    project = Repository(tmp_path / "project", files | proto("id", "prompt", "draft"))
    project.commit(proto("id", "prompt") | {"protos/releases.txt": "1\n"})
    return project


def test_an_addition_passes_and_so_does_a_break_before_the_release(project):
    assert guard(project) == (0, "")
    project.commit(proto("id", "prompt", "title"))
    assert guard(project) == (0, "")


def test_a_break_is_found_in_a_fresh_clone_however_long_ago_it_landed(project, tmp_path):
    project.commit(proto("id"))
    for text in ("one", "two"):
        project.commit({"README.md": text})
    project.git("clone", "--quiet", ".", tmp_path / "clone")

    code, printed = guard(tmp_path / "clone")

    assert code == 1
    assert '"prompt"' in printed


def test_what_landed_on_main_is_guarded_but_not_what_a_branch_added(project):
    project.commit(proto("id", "prompt", "landed"))
    project.git("switch", "--quiet", "--create", "feature")
    project.commit(proto("id", "prompt", "landed", "tried"))
    project.commit(proto("id", "prompt", "landed"))
    assert guard(project) == (0, "")

    project.commit(proto("id", "prompt"))
    code, printed = guard(project)
    assert code == 1
    assert '"landed"' in printed


def test_a_new_release_accepts_a_break(project):
    project.commit(proto("id"))
    assert guard(project)[0] == 1
    project.commit({"protos/releases.txt": "1\n2\n"})
    assert guard(project) == (0, "")
