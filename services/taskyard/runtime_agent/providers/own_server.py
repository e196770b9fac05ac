"""Gives a tool `taskyard mcp`, which offers a running agent's commands."""

import shlex
from dataclasses import replace
from pathlib import Path

from taskyard.runtime_agent.providers.base import Job
from taskyard.runtime_agent.providers.tools import PROVIDERS
from taskyard.runtime_agent.providers.user_files import hand_over
from taskyard.v1.agent_pb2 import Agent

_NAME = "taskyard"


def with_own_server(job: Job, program: Path) -> Job:
    """The job with that server among its agent's, if its tool takes any. `program` is `taskyard`."""
    has_its_own = any(server.name == _NAME for server in job.agent.mcp_servers)
    if job.agent.no_taskyard_mcp or has_its_own or not PROVIDERS[job.agent.provider].takes_mcp_servers:
        return job
    # Several tools start a server without their own variables, and Codex takes a server's variables on its
    # command line, which every user can read. So the token travels in a private script.
    lines = [
        f"export {name}={shlex.quote(value)}\n"
        for name, value in job.env.items()
        if name.startswith("TASKYARD_") or name.lower().endswith("_proxy")
    ]
    script = hand_over(job, "taskyard-mcp.sh", "".join([*lines, f"exec {shlex.quote(str(program))} mcp\n"]))
    agent = Agent()
    agent.CopyFrom(job.agent)
    agent.mcp_servers.add(name=_NAME, command=["/bin/sh", script])
    return replace(job, agent=agent)
