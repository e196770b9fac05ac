"""Taskyard installed as users install it, far from this checkout. It needs a package index."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.support.repository import Repository

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.timeout(600)


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *arguments], check=True)


def wheel(folder):
    pip("wheel", "--no-deps", "--wheel-dir", folder, ROOT)
    return next(folder.glob("taskyard-*.whl"))


def git_url(folder):
    """A repository of the files as they are now, committed or not."""
    listing = ["git", "-C", ROOT, "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    copy = Repository(folder, files={})
    for name in subprocess.check_output(listing, text=True).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    copy.commit({})
    return f"git+{folder.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_up_and_run_work_once_installed(lab, source):
    venv = lab.folder / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    package = source(lab.folder / "source")
    pip("--python", venv / "bin/python", "install", "--no-compile", "-c", ROOT / "constraints.txt", package)
    lab.env["PATH"] = str(lab.programs)
    project = lab.repository()

    def taskyard(*arguments):
        return subprocess.check_output(
            [venv / "bin/taskyard", *arguments], cwd=project, env=lab.env, text=True
        )

    up = lab.spawn("up", [venv / "bin/taskyard", "up", "--port=0", "--http-port=0"], ready="ready")
    script = "sh -c 'echo hi > greeting.txt && taskyard issue comment 1 Greeted.'"
    taskyard("agent", "create", "greeter", "--provider=command", "--command", script)

    assert "review_pending" in taskyard("run", "Say hi", "--repo=.", "--timeout=2m")
    assert "-hello\n+hi\n" in taskyard("issue", "diff", "1")
    assert "Greeted." in taskyard("issue", "get", "1")
    assert "bug-fix" in taskyard("workflow", "templates")
    console = re.search(r"http://[^/]+", up.output)[0]
    page = httpx.get(f"{console}/login", trust_env=False).raise_for_status().text
    stylesheet = re.search(r'href="(/[^"]+\.css[^"]*)"', page)[1]
    assert httpx.get(console + stylesheet, trust_env=False).is_success
    assert up.terminate() == 0
