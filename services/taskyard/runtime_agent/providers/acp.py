"""The driver for tools that speak the Agent Client Protocol (ACP)."""

import asyncio
import importlib
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from typing import ClassVar

from taskyard.core.text import headline
from taskyard.runtime_agent.providers import failures
from taskyard.runtime_agent.providers.base import Answer, Failure, Job, Result
from taskyard.runtime_agent.providers.child import launch
from taskyard.runtime_agent.providers.data import Data
from taskyard.runtime_agent.providers.ledger import following
from taskyard.runtime_agent.providers.output import Output, SessionRefused
from taskyard.runtime_agent.providers.provider import Provider
from taskyard.runtime_agent.providers.streaming import Reader
from taskyard.v1 import task_pb2 as task
from taskyard.v1.agent_pb2 import McpServer
from taskyard.v1.common_pb2 import Usage

Call = Callable[..., Awaitable[Data]]

_PROTOCOL_VERSION = 1
_AUTH_REQUIRED = -32000


class AcpReader(Reader):
    """Reads `session/update` notifications."""

    # Loading a session replays its old turns, so updates are ignored until our prompt has been sent.
    prompted = False

    def __init__(self, job: Job, out: Output) -> None:
        super().__init__(job, out)
        self._unlogged_calls: dict[str, Data] = {}

    def event(self, event: Data) -> None:
        """Log one update of the current turn."""
        update = event["params"]["update"]
        if not self.prompted or event["method"].text != "session/update":
            return
        match update["sessionUpdate"].text:
            case "agent_message_chunk":
                self.out.delta(update["content"]["text"].text)
            case "agent_thought_chunk":
                self.out.thinking(update["content"]["text"].text)
            case "tool_call":
                self._unlogged_calls[update["toolCallId"].text] = update
                self._tool(update)
            case "tool_call_update":
                self._tool(update)
            case "usage_update" if update["cost"]["currency"].text == "USD" and not self.job.session_id:
                self.out.spend(Usage(cost_usd=update["cost"]["amount"].amount), "session")

    def _tool(self, update: Data) -> None:
        call_id, status = update["toolCallId"].text, update["status"].text
        # A pending call may still be getting its input.
        if status != "pending" and (call := self._unlogged_calls.pop(call_id, None)):
            title, kind = call["title"].text, call["kind"].text
            arguments = update["rawInput"].shown or call["rawInput"].shown or f"{title}\n{_content(call)}"
            self.out.tool_call(call_id, headline(title) if kind in ("", "other") else kind, arguments.strip())
        if status in ("completed", "failed"):
            self.out.tool_result(call_id, _content(update) or update["rawOutput"].shown, status == "failed")


def _content(update: Data) -> str:
    return "\n".join(item["content"]["text"].text or item["path"].text for item in update["content"]).strip()


class AcpProvider(Provider):
    """A tool that Taskyard drives as an ACP client, over the tool's standard input and output."""

    takes_mcp_servers = True
    # Whether to count the usage in the prompt's reply. It is false for tools whose ledger is more exact.
    usage_in_reply: ClassVar[bool] = True

    def arguments(self, job: Job) -> list[str]:
        """What puts the tool into its ACP mode. The agent's `extra_args` follow."""
        return []

    def env(self, job: Job) -> dict[str, str]:
        """Variables that the tool needs beyond those of the job."""
        return {}

    def has_loaded(self, result: Data) -> bool:
        """Whether a `session/load` that gave no error really found the session."""
        return True

    def turn_ended(self, result: Data, out: Output) -> Result:
        """The result of a turn that the tool ended normally, with the stop reason `end_turn`."""
        return Answer(out.last_message)

    async def choose_model(self, call: Call, session: Data, session_id: str, model: str) -> Data:
        """Select the model in an open session, through its settings if it lists any. Returns the reply."""
        for setting in session["configOptions"]:
            if setting["category"].text == "model":
                values = {option["name"].text: option["value"].text for option in setting["options"]}
                choice = {"configId": setting["id"].text, "value": values.get(model, model)}
                return await call("session/set_config_option", sessionId=session_id, **choice)
        return await call("session/set_model", sessionId=session_id, modelId=model)

    async def converse(self, job: Job, out: Output) -> Result:
        """Start the tool, open or load its session, and send one prompt."""
        # The SDK takes a second or two to import, which no start-up and no heartbeat should wait for.
        await asyncio.to_thread(importlib.import_module, "acp")
        from taskyard.runtime_agent.providers.acp_connection import AcpConnection

        reader = AcpReader(job, out)
        argv = [*self.program(job), *self.arguments(job), *job.agent.extra_args]
        async with (
            following(self.ledger(job, out)),
            launch(argv, self.env(job), out) as child,
            aclosing(AcpConnection(child, reader)) as connection,
        ):
            verdict = None
            with suppress(ConnectionError):
                verdict = await self._take_turn(connection.call, reader)
            exit_code = await child.dismiss()
        # The ledger, read to its end by now, may know of a failure that the reply hid.
        if isinstance(verdict, Failure):
            return verdict
        return out.result or verdict or reader.conclude(child.name, exit_code)

    async def _take_turn(self, call: Call, reader: AcpReader) -> Result:
        job, out = reader.job, reader.out
        reply = await call("initialize", protocolVersion=_PROTOCOL_VERSION, clientCapabilities={})
        if not reply["error"]:
            reply = await self._open_session(call, reply["result"]["agentCapabilities"], job, out)
        if not reply["error"] and job.agent.model:
            reply = await self.choose_model(call, reply["result"], out.session_id, job.agent.model)
        if not reply["error"]:
            reader.prompted = True
            prompt = [{"type": "text", "text": job.prompt}]
            reply = await call("session/prompt", sessionId=out.session_id, prompt=prompt)
        if reply["error"]:
            return _failure(reply["error"])
        if self.usage_in_reply:
            out.settle(_usage(reply["result"]["usage"]))
        reason = reply["result"]["stopReason"].text
        if reason == "end_turn":
            return self.turn_ended(reply["result"], out)
        cause = task.FAILURE_CAUSE_INVALID_REQUEST if reason == "refusal" else task.FAILURE_CAUSE_NO_RESULT
        return Failure(cause, f"The tool stopped early: {headline(reason) or 'it gave no reason'}.")

    async def _open_session(self, call: Call, abilities: Data, job: Job, out: Output) -> Data:
        servers = [
            each for each in job.agent.mcp_servers if each.command or abilities["mcpCapabilities"]["http"]
        ]
        if len(servers) < len(job.agent.mcp_servers):
            out.notice("The tool takes no MCP servers by URL, so those of the agent are left out.")
        place = {"cwd": str(job.cwd), "mcpServers": [_server(each) for each in servers]}
        if not job.session_id:
            reply = await call("session/new", **place)
        elif not abilities["loadSession"]:
            raise SessionRefused("the tool cannot load sessions")
        else:
            reply = await call("session/load", sessionId=job.session_id, **place)
            if not reply["error"] and not self.has_loaded(reply["result"]):
                raise SessionRefused("the tool does not know it")
        if not reply["error"]:
            out.model(job.agent.model or reply["result"]["models"]["currentModelId"].text)
            out.session(job.session_id or reply["result"]["sessionId"].text)
            await out.flush()
        return reply


def _server(server: McpServer) -> dict[str, object]:
    if not server.command:
        return {"type": "http", "name": server.name, "url": server.url, "headers": []}
    env = [{"name": name, "value": value} for name, value in server.env.items()]
    return {"name": server.name, "command": server.command[0], "args": server.command[1:], "env": env}


def _failure(error: Data) -> Failure:
    details = error["data"]["details"].shown or error["data"].shown
    message = ": ".join(filter(None, (error["message"].text, details)))
    is_auth = error["code"].value == _AUTH_REQUIRED
    otherwise = task.FAILURE_CAUSE_AUTH if is_auth else task.FAILURE_CAUSE_UNSPECIFIED
    return failures.failure(failures.with_status(message, error["code"].count), otherwise)


def _usage(usage: Data) -> Usage:
    sent, written = usage["inputTokens"].count, usage["outputTokens"].count
    read, stored = usage["cachedReadTokens"].count, usage["cachedWriteTokens"].count
    # Some tools count cached tokens in the input too. For those, the parts add up to more than the total.
    if sent + written + read + stored > usage["totalTokens"].count > 0:
        sent = max(sent - read - stored, 0)
    return Usage(input_tokens=sent, output_tokens=written, cache_read_tokens=read, cache_write_tokens=stored)
