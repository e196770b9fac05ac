"""What the command says before it calls a server."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest

from taskyard.cli.main import main
from taskyard.cli.root import taskyard
from tests.support.ports import reserve_address

ROOT = Path(__file__).parents[3]


def commands(group=taskyard, path=()):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield (*path, name), command
        if isinstance(command, click.Group):
            yield from commands(command, (*path, name))


def test_every_command_explains_itself_and_takes_json(capsys):
    for path, command in commands():
        assert main([*path, "--help"]) == 0
        printed = capsys.readouterr().out
        assert command.help, path
        assert (
            "--json" in printed or isinstance(command, click.Group) or path[0] in ("up", "serve", "join")
        ), path


def test_every_group_lists_its_verbs_in_the_same_order():
    common = ["create", "list", "get", "update", "delete"]
    for path, group in commands():
        if isinstance(group, click.Group):
            verbs = [verb for verb in group.list_commands(click.Context(group)) if verb in common]
            assert verbs == sorted(verbs, key=common.index), path


def test_the_reference_names_every_command():
    reference = (ROOT / "docs/cli.md").read_text()

    for path, _ in commands():
        lines = [line for line in reference.splitlines() if re.search(f"`(taskyard )?{path[0]}\\b", line)]
        assert any(re.search(f"[` ]{path[-1]}[` ]", line) for line in lines), path


def test_the_examples_in_the_guides_use_real_commands_and_options():
    known = dict(commands())
    manual = "".join(page.read_text() for page in sorted(ROOT.glob("docs/*.md")))
    examples = re.findall(r"^taskyard ((?:.*\\\n)*.*)", manual, re.MULTILINE)

    assert examples
    for words in (shlex.split(example.replace("\\\n", ""), comments=True) for example in examples):
        command = known.get(tuple(words[:2])) or known[words[0],]
        assert not isinstance(command, click.Group), words
        options = {name for param in command.params for name in (*param.opts, *param.secondary_opts)}
        is_passed_on = words[0] in ("serve", "join")  # Their other options go to a service.
        assert is_passed_on or {word for word in words if word.startswith("--")} <= options, words


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("isue list", "Did you mean 'issue'?"),
        ("task lst", "Did you mean 'list'?"),
        ("task get", "Missing argument 'TASK'; see `taskyard task get --help`."),
        ("task list --status runing", "--status: 'runing' is not one of queued, dispatched, running"),
        ("task wait t --timeout soon", "'soon' is not a duration"),
        ("task submit x --agent a --priority hihg", "did you mean 'high'?"),
        ("agent create a --provider command --label gpu", "'gpu' must be written KEY=VALUE"),
        ("run ' '", "The prompt is empty"),
        ("run x --repo ./nowhere", "nowhere is not a git repository"),
        ("apply -f nowhere.yaml", "'nowhere.yaml' does not exist"),
        ("serve store", "'store' is not one of 'task-store'"),
    ],
)
def test_wrong_usage_is_one_sentence_and_exit_code_2(capsys, line, message):
    assert main(shlex.split(line)) == 2

    printed = capsys.readouterr()
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert message in printed.err


def test_without_a_token_or_a_server_it_says_what_to_do(capsys, monkeypatch):
    monkeypatch.setenv("TASKYARD_SERVER", address := reserve_address())
    monkeypatch.setenv("TASKYARD_RETRY_FOR", "0")
    assert main(["task", "list"]) == 1
    assert "`taskyard up`" in capsys.readouterr().err

    monkeypatch.setenv("TASKYARD_TOKEN", "secret")
    assert main(["task", "list"]) == 1
    assert f"Cannot reach Taskyard at {address}" in capsys.readouterr().err


def loaded_by(*arguments):
    script = f"import sys, taskyard.cli.main as cli\ntry: cli.main({arguments})\nfinally: print(*sys.modules)"
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout


def test_listing_tasks_loads_nothing_heavy():
    modules = set(loaded_by("task", "list").split())

    assert "taskyard.cli.commands.tasks" in modules
    assert not modules & {"pydantic", "sqlalchemy", "markdown_it", "pygments", "yaml"}
    assert "taskyard.v1.workflow_pb2" not in modules  # Only the services that a command calls are loaded.


def test_serve_hands_its_arguments_to_the_service_and_loads_no_other_command():
    printed = loaded_by("serve", "runtime-agent", "--help")

    assert "--allow-secret" in printed
    assert "taskyard.cli.root" not in printed.split()
