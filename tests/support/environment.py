"""The whole environment of a process under test. Nothing is inherited, and no coding tool is in reach."""

import os
import shutil
import sys
from pathlib import Path

VENV_BIN = Path(sys.executable).parent

_PROGRAMS = """
    awk basename bash cat chmod cmp cp cut date dd diff dirname echo env expr false find git grep gzip head id
    kill ln ls make mkdir mkfifo mktemp mv nohup printenv printf ps pwd readlink realpath rm rmdir sed seq
    setsid sh sleep sort stat tail tar tee test touch tr true uname uniq wc which xargs yes
"""


def link_programs(folder):
    """Fill `folder` with links to git, the shell and their like."""
    folder.mkdir(parents=True)
    for name in _PROGRAMS.split():
        if program := shutil.which(name):
            (folder / name).symlink_to(program)
    return folder


def small_environment(programs, home):
    home.mkdir(parents=True, exist_ok=True)
    return {
        "PATH": os.pathsep.join([str(programs), str(VENV_BIN)]),
        "HOME": str(home),
        "LANG": "C.UTF-8",
        "TASKYARD_HOME": str(home / "taskyard"),
    }


def variables(settings):
    """Turn `offline_after="2s"` into `TASKYARD_OFFLINE_AFTER`, and leave out what is None."""
    return {f"TASKYARD_{name.upper()}": str(value) for name, value in settings.items() if value is not None}
