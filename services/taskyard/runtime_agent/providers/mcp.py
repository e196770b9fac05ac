"""The `mcpServers` document that several tools read."""

import json

from taskyard.runtime_agent.providers.base import Job
from taskyard.runtime_agent.providers.user_files import hand_over
from taskyard.v1.agent_pb2 import McpServer


def described(server: McpServer) -> dict[str, object]:
    """One server's entry: its URL, or its command line and variables."""
    if not server.command:
        return {"url": server.url}
    return {"command": server.command[0], "args": server.command[1:], "env": dict(server.env)}


def config_file(job: Job, **common: object) -> str:
    """The path of a file that lists the agent's servers, each with the `common` fields. Empty for none."""
    servers = {
        server.name: {"type": "stdio" if server.command else "http", **described(server), **common}
        for server in job.agent.mcp_servers
    }
    return hand_over(job, "mcp.json", json.dumps({"mcpServers": servers})) if servers else ""
