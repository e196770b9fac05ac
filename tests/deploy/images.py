"""Stand-ins for the images, since no container engine is at hand to build or pull them."""

import json
import re
import shutil
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from tests.support.environment import link_programs
from tests.support.manual import ROOT

# What the official image's entry point does, as far as we rely on it.
_POSTGRES = """
if [ ! -e "$PGDATA" ]; then
  echo "$POSTGRES_PASSWORD" > /tmp/password
  initdb --username="$POSTGRES_USER" --pwfile=/tmp/password --auth-local=trust --encoding=UTF8 --no-sync
  echo "host all all all scram-sha-256" >> "$PGDATA/pg_hba.conf"
  echo "CREATE DATABASE $POSTGRES_USER" | postgres --single postgres
fi
exec postgres --listen-addresses='*' --unix-socket-directories=/var/run/postgresql "$@"
"""


@dataclass
class Image:
    entrypoint: list
    env: dict
    user: int
    folders: list  # of this machine, to be seen at the same paths
    stop_signal: str = "SIGTERM"


def build_images(folder, tools):
    """By name. Each has a PATH of its own, with no coding tool on it."""
    version = _install_from_build_context(folder)
    programs = link_programs(folder / "bin")
    (programs / "taskyard").symlink_to(folder / "venv/bin/taskyard")
    for name in ("tini", "ssh"):
        (programs / name).symlink_to(tools / "bin" / name)
    folders = [folder, tools, Path(sys.prefix), Path(sys.base_prefix)]
    postgres = {"PATH": f"{tools / 'bin'}:{programs}"}
    return {
        f"taskyard:{version}": _from_dockerfile("services", programs, folders),
        f"taskyard-runtime:{version}": _from_dockerfile("runtime", programs, folders),
        "postgres:17-bookworm": Image(["sh", "-ec", _POSTGRES, "sh"], postgres, 999, folders, "SIGINT"),
    }


def _from_dockerfile(name, programs, folders):
    last_stage = (ROOT / f"deploy/docker/{name}.Dockerfile").read_text().rpartition("\nFROM ")[2]
    return Image(
        entrypoint=json.loads(re.search(r"^ENTRYPOINT (.*)", last_stage, re.M)[1]),
        env=dict(re.findall(r"^ENV (\w+)=(.*)", last_stage, re.M)) | {"PATH": str(programs)},
        user=int(re.search(r"^USER (\d+)", last_stage, re.M)[1]),
        folders=folders,
    )


def _install_from_build_context(folder):
    """Install a wheel of just what `.dockerignore` lets in, on top of our dependencies. Gives its version."""
    context, venv = folder / "context", folder / "venv"
    for name in re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.M):
        (context / name).parent.mkdir(parents=True, exist_ok=True)
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, context / name)

    def python(*args):
        subprocess.run([sys.executable, "-m", *args], cwd=context, check=True, stdout=subprocess.DEVNULL)

    python("hatchling", "build", "--target=wheel")
    [wheel] = context.glob("dist/*.whl")
    python("venv", "--without-pip", venv)
    python("pip", "--python", venv / "bin/python", "install", "--no-deps", "--no-index", wheel)
    [packages] = venv.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return wheel.name.split("-")[1]
