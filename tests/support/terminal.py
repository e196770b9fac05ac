"""The `taskyard` command run inside the test's process, which is much quicker than starting it."""

import io
import json
import os
import shlex
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from unittest.mock import patch

from taskyard.cli.main import main


@dataclass
class Printed:
    code: int
    out: str
    err: str


def _stream(text=""):
    return io.TextIOWrapper(io.BytesIO(text.encode()), encoding="utf-8", write_through=True)


class Terminal:
    """Types in the environment and the folder of a lab, cluster or workspace."""

    def __init__(self, lab, **env):
        self._lab, self._env = lab, env

    def __call__(self, line, *more, input="", cwd=None, code=0):
        """Run the words of `line`, then `more` as they are, and expect this exit code."""
        out, err = _stream(), _stream()
        with (
            patch.dict(os.environ, self._lab.env | self._env, clear=True),
            patch.object(sys, "stdin", _stream(input)),
            chdir(cwd or self._lab.folder),
            redirect_stdout(out),
            redirect_stderr(err),
        ):
            exit_code = main([*shlex.split(line), *map(str, more)])
        printed = Printed(
            exit_code, *(stream.buffer.getvalue().decode(errors="replace") for stream in (out, err))
        )
        assert printed.code == code, printed
        return printed

    def json(self, line, *more, **options):
        return json.loads(self(line, *more, "--json", **options).out)
