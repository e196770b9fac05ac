"""OpenCode. It also speaks ACP, but there it reports the usage of only a turn's last request."""

import asyncio
import json
import shutil
from contextlib import suppress
from pathlib import Path

from taskyard.checkpoints.layouts import is_plain_name
from taskyard.runtime_agent.providers import failures
from taskyard.runtime_agent.providers.base import Answer, Host, Job
from taskyard.runtime_agent.providers.data import Data
from taskyard.runtime_agent.providers.provider import VENDOR_KEYS
from taskyard.runtime_agent.providers.streaming import Invocation, Reader, StreamingProvider, option
from taskyard.runtime_agent.providers.user_files import hand_over, open_owned
from taskyard.v1 import task_pb2 as task
from taskyard.v1.agent_pb2 import McpServer
from taskyard.v1.common_pb2 import Usage

_CONFIG = "OPENCODE_CONFIG_CONTENT"
_EXPORT = "session.json"
_MOVE_SECONDS = 60
# The `name` of an `error` event.
_ERROR_CAUSES = {
    "ProviderAuthError": task.FAILURE_CAUSE_AUTH,
    "ContextOverflowError": task.FAILURE_CAUSE_CONTEXT,
    "ContentFilterError": task.FAILURE_CAUSE_INVALID_REQUEST,
}


class OpenCodeReader(Reader):
    """Reads the events of `opencode run --format json`."""

    def event(self, event: Data) -> None:
        """Log one event, and note the session, usage or result that it carries."""
        part = event["part"]
        self.out.session(self.out.session_id or event["sessionID"].text)
        match event["type"].text:
            case "step_start":
                self.out.replied.set()  # It prints a tool call only once that has ended.
                self.out.result = None
            case "text":
                self.out.text(part["text"].text)
            case "reasoning":
                self.out.thinking(part["text"].text)
            case "tool_use":
                call_id, state = part["callID"].text, part["state"]
                self.out.tool_call(call_id, part["tool"].text, state["input"].shown)
                self.out.tool_result(
                    call_id, state["output"].shown or state["error"].shown, bool(state["error"])
                )
            case "step_finish":  # There is no final event: the run ends with a step whose reason is `stop`.
                self.out.spend(_usage(part))
                if part["reason"].text == "stop":
                    self.out.result = Answer(self.out.last_message)
            case "error":
                error = event["error"]
                message = f"{error['name'].text}: {error['data']['message'].text}"
                self.out.result = failures.failure(
                    failures.with_status(message, error["data"]["statusCode"].count),
                    labelled=_ERROR_CAUSES.get(error["name"].text, failures.UNKNOWN),
                )


def _usage(step: Data) -> Usage:
    tokens = step["tokens"]
    return Usage(
        input_tokens=tokens["input"].count,
        output_tokens=tokens["output"].count + tokens["reasoning"].count,
        cache_read_tokens=tokens["cache"]["read"].count,
        cache_write_tokens=tokens["cache"]["write"].count,
        cost_usd=step["cost"].amount,
    )


class OpenCode(StreamingProvider):
    """Runs `opencode run`."""

    name = "opencode"
    executable = "opencode"
    install = "run `npm install -g opencode-ai`"
    login_variables = ("OPENCODE_*", *VENDOR_KEYS)
    takes_mcp_servers = True
    takes_skills = True
    reader = OpenCodeReader

    def invocation(self, job: Job) -> Invocation:
        """Send the prompt on standard input, and the MCP servers and the skills' folder in a variable."""
        arguments = [
            *("run", "--format", "json", "--auto", "--thinking", "--dir", str(job.cwd)),
            *option("--model", job.agent.model),
            # Without a title it would ask the model for one, and not report that request's usage.
            *(("--session", job.session_id) if job.session_id else ("--title", "Taskyard task")),
            *job.agent.extra_args,
        ]
        env = {_CONFIG: _config(job)} if job.agent.mcp_servers or job.skills else {}
        return Invocation(arguments, job.prompt, env)

    async def export_session(self, job: Job, host: Host, session_id: str, folder: Path) -> bool:
        """Export the session with OpenCode's own command, since all sessions share one database."""
        with suppress(OSError):
            if is_plain_name(session_id) and await self._call(job, host, "export", session_id):
                with (
                    open_owned(job, job.scratch / "export") as source,
                    (folder / _EXPORT).open("wb") as target,
                ):
                    await asyncio.to_thread(shutil.copyfileobj, source, target)
                return True
        return False

    async def import_session(self, job: Job, host: Host, session_id: str, folder: Path) -> bool:
        """Import the session with OpenCode's own command, with this job's working folder in it."""
        with suppress(OSError):
            session = Data.parse((folder / _EXPORT).read_bytes())
            if isinstance(info := session["info"].value, dict) and info.get("id") == session_id:
                info["directory"] = str(job.cwd)
                return await self._call(
                    job, host, "import", hand_over(job, _EXPORT, json.dumps(session.value))
                )
        return False

    async def _call(self, job: Job, host: Host, verb: str, argument: str) -> bool:
        """Run a subcommand with its output in a file of that name: through a pipe, it would be cut short."""
        redirect = ["/bin/sh", "-c", 'exec "$@" >"$0" 2>/dev/null </dev/null', str(job.scratch / verb)]
        process = await host.spawn([*redirect, *self.program(job), verb, argument], {})
        try:
            return await asyncio.wait_for(process.wait(), _MOVE_SECONDS) == 0
        finally:
            await process.stop()


def _config(job: Job) -> str:
    """The settings that the tool already had in its environment, with MCP servers and skills added."""
    given = Data.parse(job.env.get(_CONFIG, ""))
    settings = {name: field.value for name, field in given.fields().items()}
    servers = {name: field.value for name, field in given["mcp"].fields().items()}
    if job.skills:
        skills = {name: field.value for name, field in given["skills"].fields().items()}
        settings["skills"] = skills | {
            "paths": [*(path.text for path in given["skills"]["paths"]), job.skills]
        }
    return json.dumps(
        settings | {"mcp": servers | {each.name: _server(each) for each in job.agent.mcp_servers}}
    )


def _server(server: McpServer) -> dict[str, object]:
    if not server.command:
        return {"type": "remote", "url": server.url}
    return {"type": "local", "command": list(server.command), "environment": dict(server.env)}
