import asyncio
import os

import pytest

from taskyard.runtime_agent.providers import PROVIDERS, detect
from taskyard.runtime_agent.system.account import Account
from taskyard.v1 import runtime_pb2 as runtime

pytestmark = pytest.mark.usefixtures("shared_guard")


def found(folder, patience=60, **scripts):
    for name, script in scripts.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    return {info.name: info for info in asyncio.run(detect({"PATH": str(folder)}, Account(), patience))}


def test_each_tool_has_a_state_and_a_remedy(tmp_path):
    tools = found(tmp_path, codex="echo codex-cli 0.177.3.", kimi="echo Node is too old >&2; exit 1")

    assert list(tools) == list(PROVIDERS)
    assert tools["codex"] == runtime.ProviderInfo(
        name="codex", version="0.177.3", state="PROVIDER_STATE_READY", capabilities=["steer"]
    )
    assert tools["command"].state == tools["acp"].state == runtime.PROVIDER_STATE_READY
    assert tools["kimi"].state == runtime.PROVIDER_STATE_UNUSABLE
    assert "Node is too old" in tools["kimi"].remedy
    assert tools["gemini"].state == runtime.PROVIDER_STATE_MISSING
    assert "npm install -g @google/gemini-cli" in tools["gemini"].remedy


def test_claude_code_cannot_run_as_root(tmp_path):
    claude = found(tmp_path, claude="echo 2.1.358")["claude"]

    is_root = os.geteuid() == 0
    assert claude.state == (runtime.PROVIDER_STATE_UNUSABLE if is_root else runtime.PROVIDER_STATE_READY)
    assert ("--run-as" in claude.remedy) == is_root


def test_a_tool_that_hangs_is_not_waited_for(tmp_path):
    tools = found(tmp_path, patience=0.2, pi="exec /bin/sleep 600")

    assert (tools["pi"].state, tools["pi"].version) == (runtime.PROVIDER_STATE_READY, "")
