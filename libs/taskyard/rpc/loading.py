"""Importing a service quickly. Imports take most of the time that a service needs to start."""

import contextlib
import gc
import importlib
import sys
from collections.abc import Iterator


@contextlib.contextmanager
def quick_imports() -> Iterator[None]:
    """Skip, for the imports inside the `with` block, work that does a service no good."""
    gc.disable()  # What imports create is never freed, so looking for garbage among it is wasted.
    try:
        _import_structlog_without_rich()
        yield
    finally:
        gc.freeze()
        gc.enable()


def _import_structlog_without_rich() -> None:
    """structlog loads rich wherever that is installed, for a style of traceback that our logs never use."""
    if "rich" in sys.modules:
        return
    sys.modules["rich"] = None  # type: ignore[assignment]  # Importing it now raises an ImportError.
    try:
        importlib.import_module("structlog")
    finally:
        del sys.modules["rich"]
