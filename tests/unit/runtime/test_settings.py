"""What a runtime takes from its surroundings: the saved profile, its data folder, and variables for tools."""

import asyncio
import os

import pytest

from taskyard.core.errors import InvalidArgument
from taskyard.rpc.home import Profile
from taskyard.runtime_agent.machine.environment import Environment
from taskyard.runtime_agent.service.settings import Settings
from taskyard.runtime_agent.system.account import Account

PROFILE = Profile(
    server="127.0.0.1:7600", runtime_token="local", others={"10.0.0.1:1,10.0.0.2:1": {"runtime_token": "far"}}
)


@pytest.mark.parametrize(
    ("given", "address", "token"),
    [
        ({}, "127.0.0.1:7600", "local"),
        ({"server": "127.0.0.1:7600"}, "127.0.0.1:7600", "local"),
        ({"server": "LocalHost:7600"}, "127.0.0.1:7600", "local"),
        ({"server": "10.0.0.2:1"}, "10.0.0.2:1", "far"),
        ({"server": "10.0.0.2:1, 10.0.0.1:1"}, "10.0.0.2:1, 10.0.0.1:1", "far"),
        ({"server": "localhost:7600", "token": "given"}, "localhost:7600", "given"),
    ],
)
def test_a_saved_token_serves_its_own_server_however_that_is_spelled(given, address, token):
    scheduler, chosen = Settings(**given).scheduler_and_token(PROFILE)
    assert (scheduler.address, chosen) == (address, token)


@pytest.mark.parametrize("server", ["example.invalid:7600", "127.0.0.1:7601", "10.0.0.1:1,10.0.0.3:1"])
def test_a_saved_token_serves_no_other_server(server):
    with pytest.raises(InvalidArgument, match=f"needs a token for {server}"):
        Settings(server=server).scheduler_and_token(PROFILE)


def test_a_new_data_folder_has_no_space_in_its_path_and_an_old_one_stays(tmp_path, monkeypatch):
    default_home = tmp_path / "Library" / "Application Support" / "taskyard"
    monkeypatch.setattr("platformdirs.user_data_dir", lambda _: str(default_home))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("TASKYARD_HOME", str(tmp_path / "my choice"))
    assert Settings().data_dir == tmp_path / "my choice" / "runtime"

    monkeypatch.delenv("TASKYARD_HOME")
    assert Settings().data_dir == tmp_path / ".taskyard" / "runtime"

    (default_home / "runtime").mkdir(parents=True)
    (default_home / "runtime" / "runtime.json").touch()
    assert Settings().data_dir == default_home / "runtime"


@pytest.mark.parametrize(
    "variable", ["ASDF_DATA_DIR", "ASDF_NODEJS_VERSION", "MISE_DATA_DIR", "VOLTA_HOME", "NODENV_ROOT"]
)
def test_a_tool_behind_a_shim_gets_its_version_managers_variables_but_no_secret(
    variable, tmp_path, monkeypatch, shared_guard
):
    shim = tmp_path / "codex"
    shim.write_text(f'#!/bin/sh\ntest "${variable}" -a -z "$MISE_GITHUB_TOKEN" || exit 127\necho 1.2.3\n')
    shim.chmod(0o755)
    variables = {"PATH": str(tmp_path), variable: "set", "MISE_GITHUB_TOKEN": "dummy"}
    monkeypatch.setattr(os, "environ", variables)

    tools = asyncio.run(Environment(Account(), tmp_path, []).detect_tools())

    assert [tool.version for tool in tools if tool.name == "codex"] == ["1.2.3"]
