"""The three tools that cannot be installed, and `acp`, against programs that play them."""

import sys
from dataclasses import replace
from pathlib import Path

import pytest

from taskyard.runtime_agent.providers import Answer, Mailbox
from taskyard.v1 import log_pb2 as log
from taskyard.v1 import task_pb2 as task
from tests.unit.providers.host import Host, make_job

STAND_IN = [sys.executable, "-I", "-S", str(Path(__file__).with_name("stand_ins.py"))]


@pytest.fixture(params=["antigravity", "cursor", "kiro", "acp"])
def job(request, tmp_path):
    tool = ["kiro", "acp", "--trust-all-tools"] if request.param == "acp" else [request.param]
    return make_job(tmp_path, request.param, command=STAND_IN + tool, model="large", instructions="Be brief.")


def test_a_run_is_logged_and_its_session_resumes(job):
    first = Host(job)
    assert first.run() == Answer("Done")
    [(session_id, resumed)] = first.sessions
    assert not resumed
    assert (job.cwd / "prompt.txt").read_text() == "Be brief.\n\nDo the work."
    assert (job.cwd / "model.txt").read_text() == "large"

    second = Host(replace(job, session_id=session_id, mailbox=Mailbox()))
    assert second.run() == Answer("Done")
    assert second.sessions == [(session_id, True)]
    assert (job.cwd / "prompt.txt").read_text().endswith("Go on.")
    call, result = second.entries[:2]
    assert (call.kind, call.tool_name, call.text) == (
        log.LOG_KIND_TOOL_CALL,
        "write",
        '{"path": "prompt.txt"}',
    )
    assert (result.text, result.tool_call_id, result.is_error) == ("written", call.tool_call_id, False)
    assert "".join(second.texts(log.LOG_KIND_TEXT)) == "Done"
    assert second.usage.input_tokens == (0 if job.agent.provider in ("kiro", "acp") else 100)


def test_an_unknown_session_gives_way_to_a_fresh_one(job):
    host = Host(replace(job, session_id="forgotten"))

    assert host.run() == Answer("Done")
    [(session_id, resumed)] = host.sessions
    assert (session_id != "forgotten", resumed) == (True, False)
    assert (job.cwd / "prompt.txt").read_text() == "Be brief.\n\nDo the work."
    assert "Session forgotten could not be resumed" in host.texts(log.LOG_KIND_NOTICE)[0]


def test_a_refused_key_is_an_auth_error(job):
    assert Host(replace(job, prompt="refuse the key")).run().cause == task.FAILURE_CAUSE_AUTH


def test_an_mcp_server_that_cannot_reach_the_tool_is_mentioned(job):
    job.agent.mcp_servers.add(name="docs", url="http://127.0.0.1:1/mcp")
    host = Host(job)

    assert host.run() == Answer("Done")
    assert "takes no MCP servers" in host.texts(log.LOG_KIND_NOTICE)[0]
