"""Each target has `make(chance)`, which gives an input, and `check(input, folder)`, which holds a parser to
its property. `check` returns a word for the outcome, so that a search shows whether it gets past the first
refusal.
"""

import importlib
import shutil
import tempfile
from pathlib import Path

from tests.fuzz.bounds import CPU_SECONDS, bounded

NAMES = ("tools", "checkpoints", "patches", "documents", "http")


def load(name):
    """The target of this name."""
    return importlib.import_module(f"{__name__}.{name}")


def attempt(target, case, cpu_seconds=CPU_SECONDS):
    """Check one input in a fresh folder and within bounds, and return the outcome."""
    folder = Path(tempfile.mkdtemp(prefix="taskyard-fuzz-"))
    try:
        with bounded(folder, cpu_seconds):
            return target.check(case, folder)
    finally:
        shutil.rmtree(folder)
