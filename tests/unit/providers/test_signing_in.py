"""The variables that reach a tool for signing in, and who then pays."""

import asyncio
import os

import pytest

from taskyard.rpc.channels import Endpoint
from taskyard.runtime_agent.machine.environment import Environment
from taskyard.runtime_agent.system.account import Account
from taskyard.v1.runtime_stream_pb2 import Assignment


@pytest.fixture
def environment(tmp_path, monkeypatch):
    """Makes the environment of a runtime that has only these variables, and a script named `claude`."""
    (tmp_path / "claude").write_text("#!/bin/sh\necho 2.1.358\n")
    (tmp_path / "claude").chmod(0o755)

    def make(**variables):
        monkeypatch.setattr(os, "environ", {"PATH": str(tmp_path), **variables})
        return Environment(Account(), tmp_path, [])

    return make


@pytest.mark.parametrize(
    ("provider", "name"),
    [
        ("claude", "CLOUD_ML_REGION"),
        ("claude", "CLAUDE_CODE_CLIENT_CERT"),
        ("claude", "CLAUDE_CODE_CLIENT_KEY_PASSPHRASE"),
        ("claude", "DISABLE_TELEMETRY"),
        ("codex", "CODEX_CA_CERTIFICATE"),
        ("antigravity", "AGY_ADC_AUTH"),
        ("pi", "DO_NOT_TRACK"),
    ],
)
def test_a_documented_variable_reaches_its_tool(environment, tmp_path, provider, name):
    runtime = environment(**{name: "1", "AWS_SECRET_ACCESS_KEY": "dummy"})
    given = runtime.of(Assignment(agent={"provider": provider}), Endpoint("127.0.0.1:1"), tmp_path)
    assert given[name] == "1"
    assert "AWS_SECRET_ACCESS_KEY" not in given


@pytest.mark.parametrize(
    ("variables", "start"),
    [
        ({}, "The subscription or account that it is signed in to pays"),
        ({"CLAUDE_CODE_OAUTH_TOKEN": "dummy", "ANTHROPIC_API_KEY": ""}, "The subscription in CLAUDE_CODE"),
        ({"CLAUDE_CODE_OAUTH_TOKEN": "dummy", "ANTHROPIC_API_KEY": "dummy"}, "ANTHROPIC_API_KEY pays, even"),
        ({"CLAUDE_CODE_USE_VERTEX": "1", "ANTHROPIC_API_KEY": "dummy"}, "Your Google Cloud account pays"),
    ],
)
def test_a_runtime_says_who_pays_for_claude_code(shared_guard, environment, variables, start):
    tools = {tool.name: tool for tool in asyncio.run(environment(**variables).detect_tools())}
    assert tools["claude"].billing.startswith(start)
    assert "dummy" not in tools["claude"].billing
    assert tools["codex"].billing == ""  # It is not installed.
