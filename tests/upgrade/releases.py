"""The released commits, and installing one."""

import fcntl
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
_LINES = Path(__file__).with_name("releases.txt").read_text().splitlines()
COMMITS = dict(line.split() for line in _LINES if line and not line.startswith("#"))


def python_of(release):
    """The `python` of a virtual environment that holds the release. It is kept for later runs."""
    commit = COMMITS[release]
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "taskyard")
    cache.mkdir(parents=True, exist_ok=True)
    venv = cache / f"release-{commit[:12]}-{sys.implementation.cache_tag}"
    with venv.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Workers of pytest-xdist get here together.
        if not (venv / ".installed").exists():
            _install(commit, venv)
            (venv / ".installed").touch()
    return venv / "bin/python"


def _install(commit, venv):
    """Install that commit from git's history, with the versions of its dependencies that it pinned."""
    archive = subprocess.run(["git", "-C", CHECKOUT, "archive", commit], capture_output=True)
    if archive.returncode:
        raise RuntimeError(f"{archive.stderr.decode()}If this clone is shallow, run `git fetch --unshallow`.")
    shutil.rmtree(venv, ignore_errors=True)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    with tempfile.TemporaryDirectory() as source:
        subprocess.run(["tar", "-x"], input=archive.stdout, cwd=source, check=True)
        pip = [sys.executable, "-m", "pip", "--quiet", "--python", venv / "bin/python"]
        subprocess.run(
            [*pip, "install", "--no-compile", "-c", "constraints.txt", "."], cwd=source, check=True
        )
