"""A user without privileges to run a runtime as: the developer, or `nobody` when root runs the tests."""

import os
import pwd
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import taskyard

_DEVELOPMENT_ONLY = ("mypy*", "playwright*", "grpc_tools*", "*.pth")


class OrdinaryUser:
    """`nobody` may not be able to reach root's Python or checkout, so it gets copies of them in `folder`."""

    def __init__(self, folder):
        self._folder = folder
        self._nobody = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
        self.popen_options = {}
        self.python = Path(sys.executable)
        if self._nobody:
            self.popen_options = {
                "user": self._nobody.pw_uid,
                "group": self._nobody.pw_gid,
                "extra_groups": [],
            }
            self.python = self._copy_environment("taskyard", Path(sys.prefix), taskyard.__path__)

    def give(self, folder):
        """Make the folder this user's, with all that is in it."""
        if self._nobody:
            folder.mkdir(exist_ok=True)
            let_others_pass(folder.parent)
            subprocess.run(
                ["chown", "-hR", f"{self._nobody.pw_uid}:{self._nobody.pw_gid}", folder], check=True
            )

    def python_program(self, program):
        """A path at which this user can run a program of some virtual environment."""
        if not self._nobody:
            return program
        program = program.resolve()
        copy = self._folder / program.name / "bin" / program.name
        if not copy.exists():
            python = self._copy_environment(program.name, program.parent.parent)
            copy.write_text(f"#!{python}\n" + program.read_text().partition("\n")[2])
            copy.chmod(0o755)
        return copy

    def _copy_environment(self, name, source, taskyard_folders=()):
        """Make an environment on the system's Python, which must be of the same release as ours."""
        target, release = self._folder / name, f"python{sysconfig.get_python_version()}"
        let_others_pass(self._folder)
        subprocess.run([f"/usr/bin/{release}", "-m", "venv", "--without-pip", target], check=True)
        packages = Path("lib", release, "site-packages")
        options = {"copy_function": _link_or_copy, "dirs_exist_ok": True}
        ignore = shutil.ignore_patterns(*_DEVELOPMENT_ONLY)
        shutil.copytree(source / packages, target / packages, ignore=ignore, **options)
        for folder in dict.fromkeys(filter(os.path.isdir, taskyard_folders)):
            shutil.copytree(folder, target / packages / "taskyard", **options)
        subprocess.run(
            [target / "bin/python", "-m", "compileall", "-q", target / packages / "taskyard"],
            check=False,
            stdout=subprocess.DEVNULL,
        )
        return target / "bin/python"


def _link_or_copy(source, target):
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def let_others_pass(folder):
    """Open the way through the tests' own temporary folders, which the suite's `run` puts under its HOME."""
    for each in (folder, *folder.parents):
        if each.is_relative_to(Path.home()) and Path.home().name.startswith("taskyard-test."):
            each.chmod(0o755)
