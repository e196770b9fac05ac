"""Every remedy that the product prints, run as printed in the state that printed it."""

import ast
import importlib
import inspect
import pkgutil
import re
import shlex
from contextlib import suppress
from pathlib import Path

import pytest

from taskyard.core.errors import FailedPrecondition
from taskyard.core.remedies import Remedy
from tests.store import remedies

for module in pkgutil.iter_modules(remedies.__path__):
    importlib.import_module(f"{remedies.__name__}.{module.name}")

# What a person would put in place of a command's words in capitals.
FILLED_IN = {
    "ANSWER": "Port 80.",
    "TEXT": "Add a test.",
    "AGENT": "coder",
    "ADDRESS": "127.0.0.1:7600",
    "NAME": "new",
    "URL": "https://example.com/app.git",
    "PROVIDER": "claude",
    "MODEL": "gpt-5",
    "USD": "2",
}


def printed_command(remedy, text):
    pieces = re.split(r"\{\w+\}", remedy.template)
    found = re.search("taskyard (" + r"(?:'[^']*'|[^\s`]+)".join(map(re.escape, pieces)) + ")", text)
    assert found, f"`taskyard {remedy.template}` is not advised in:\n{text}"
    return [FILLED_IN.get(word, word) for word in shlex.split(found[1])]


def reachable_work(store):
    """The patches that can be read, by the task or the issue that gives them."""
    subjects = [("task", task.id) for task in store.tasks()]
    subjects += [("issue", issue.id) for issue in store.ListIssues().issues]
    patches = {}
    for kind, key in subjects:
        with suppress(FailedPrecondition):
            patches[kind, key] = store.GetDiff(**{kind: key}).patch
            if kind == "task":
                patches["branch", key] = store.GetDiff(task=key, total=True).patch
    return patches


def test_every_remedy_has_a_scenario():
    assert set(Remedy) - {remedy for remedy, _ in remedies.SCENARIOS} == set()


def test_no_other_code_spells_out_a_command_that_changes_existing_work():
    """Outside the table, a message may only name a command that shows or begins something."""
    harmless = re.compile(
        r"\S+ (get|list|logs|wait|diff|checkout|download|open|templates|create|invite)\b"
        r"|(up|run|serve connector|connect|doctor|status|export|apply)\b"
        # These hold a value that the user has typed: a service's name, or the address that they came from.
        r"|(serve|login) $"
    )
    root = Path(__file__).parents[2]
    sources = [
        *root.glob("libs/taskyard/cli/**/*.py"),
        *root.glob("libs/taskyard/core/*.py"),
        *root.glob("services/**/*.py"),
    ]
    strays = []
    # Prompts are for agents, and the help of a setting advises nothing.
    for path in (each for each in sources if each.name not in ("prompts.py", "settings.py")):
        nodes = list(ast.walk(ast.parse(path.read_text())))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        texts = (
            str(node.value) for node in nodes if isinstance(node, ast.Constant) and node not in docstrings
        )
        commands = (found for text in texts for found in re.findall(r"(?:^|[` ])taskyard ([a-z][^`]*)", text))
        strays += [(path.name, command) for command in commands if not harmless.match(command)]
    assert strays == []


@pytest.mark.parametrize("migrated_store", ["sqlite"], indirect=True)
@pytest.mark.parametrize(
    ("remedy", "scenario"),
    remedies.SCENARIOS,
    ids=[f"{remedy.name.lower()}-{scenario.__name__}" for remedy, scenario in remedies.SCENARIOS],
)
def test_a_remedy_removes_its_cause_and_loses_no_work(remedy, scenario, store, request):
    steps = scenario(*map(request.getfixturevalue, inspect.signature(scenario).parameters))
    advice = next(steps)
    text, run = (advice, request.getfixturevalue("cli")) if isinstance(advice, str) else advice
    before = reachable_work(store)
    if remedy is Remedy.UNDO_REWIND:  # Its purpose is another result. The one before stays with its task.
        before = {(kind, key): patch for (kind, key), patch in before.items() if kind != "issue"}

    run(printed_command(remedy, text))

    assert before.items() <= reachable_work(store).items()
    assert next(steps, None) is None
