"""A git repository such as a user has."""

import os
import subprocess

SAMPLE_FILES = {"README.md": "# Sample\n", "greeting.txt": "hello\n", ".gitignore": "build/\n"}


class Repository:
    """Starts on `main` with one commit of `files`, or with none if there are no files."""

    def __init__(self, path, files=SAMPLE_FILES):
        self.path = path
        path.mkdir(parents=True)
        self.git("init", "--quiet", "--initial-branch=main")
        if files:
            self.commit(files, "Start the project")

    def __fspath__(self):
        return str(self.path)

    __str__ = __fspath__

    def git(self, *args):
        """Run git there, untouched by the machine's settings, and return its output."""
        identity = ["-c", "user.name=User", "-c", "user.email=user@example.invalid"]
        env = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        any_owner = ["-c", "safe.directory=*"]  # a test may give the repository to another user
        done = subprocess.run(
            ["git", *identity, *any_owner, *args],
            cwd=self.path,
            env=env,
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        )
        return done.stdout.strip()

    def commit(self, files, message="Change some files"):
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(text)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message", message)
        return self.git("rev-parse", "HEAD")

    def show(self, revision, name):
        return self.git("show", f"{revision}:{name}")

    def files(self, revision):
        return self.git("ls-tree", "-r", "--name-only", revision).splitlines()
