"""Programs branch on errors' reasons, so the manual lists them all."""

import ast
import re
from pathlib import Path

from taskyard.core.errors import TaskyardError

ROOT = Path(__file__).parents[3]
ERRORS = {kind.__name__ for kind in TaskyardError.__subclasses__()}
ONLY_AT_START = {"PORT_TAKEN", "NEWER_DATABASE", "BAD_SERVICE_TOKEN"}


def reasons_in(path):
    for node in ast.walk(ast.parse(path.read_text())):
        match node:
            case ast.Call(func=ast.Name(id=kind) | ast.Attribute(attr=kind), args=[_, ast.Constant(reason)]):
                if kind in ERRORS and not reason.endswith("_NOT_FOUND"):
                    yield reason


def test_every_reason_that_a_caller_can_get_is_documented():
    sources = (path for root in ("libs", "services") for path in (ROOT / root).rglob("*.py"))
    raised = {reason for path in sources if "_pb2" not in path.name for reason in reasons_in(path)}
    manual = "".join((ROOT / "docs" / page).read_text() for page in ("api.md", "http.md"))

    assert raised - set(re.findall(r"`(\w+)`", manual)) == ONLY_AT_START
