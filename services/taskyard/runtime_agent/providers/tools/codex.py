"""Codex CLI."""

import json
from collections.abc import Hashable, Mapping

from taskyard.runtime_agent.providers import failures, mcp
from taskyard.runtime_agent.providers.base import Answer, Job
from taskyard.runtime_agent.providers.data import Data
from taskyard.runtime_agent.providers.output import Output
from taskyard.runtime_agent.providers.provider import LOGIN_PAYS, key_pays
from taskyard.runtime_agent.providers.sessions import FileLedger, SessionFiles
from taskyard.runtime_agent.providers.streaming import Invocation, StreamingProvider, option
from taskyard.runtime_agent.providers.tools.codex_items import CallKind, ItemReader
from taskyard.runtime_agent.providers.tools.codex_server import CodexDialogue
from taskyard.v1.common_pb2 import Usage

_CALL_KINDS = {
    "command_execution": CallKind("command_execution", "command", "aggregated_output"),
    "file_change": CallKind("file_change", "changes", "status"),
    "mcp_tool_call": CallKind("mcp_tool_call", "arguments", "result"),
    "web_search": CallKind("web_search", "query", "status"),
}
# The options, each with a value, that `codex app-server` shares with `codex exec`.
_SHARED_OPTIONS = {"-c", "--config", "--enable", "--disable"}


class CodexReader(ItemReader):
    """Reads the events of `codex exec --json`."""

    call_kinds = _CALL_KINDS

    def event(self, event: Data) -> None:
        """Log one event, and note the session, usage or result that it carries."""
        item = event["item"]
        match event["type"].text, item["type"].text:
            case "thread.started", _:
                self.out.session(event["thread_id"].text)
            case "item.started" | "item.completed", kind if kind in _CALL_KINDS:
                self.log_call(item, finished=event["type"].text == "item.completed")
            case "item.completed", "agent_message":
                self.log_message(item)
            case "item.completed", "reasoning":
                self.out.thinking(item["text"].text + "\n")
            case ("item.completed", "error") | ("error", _):  # These also carry mere warnings.
                self.out.stderr(item["message"].text or event["message"].text)
            case "turn.completed", _:
                self.out.result = Answer(self.answer)
                if not self.job.session_id:  # After a resume, this usage covers the whole thread.
                    self.out.settle(_usage(event["usage"]))
            case "turn.failed", _:
                self.out.result = failures.failure(event["error"]["message"].text)


class CodexLedger(FileLedger):
    """Reads usage from the rollout file, since Codex prints it only at the end."""

    def key(self, record: Data) -> Hashable:
        """The thread's running total of tokens, which differs after each request; or a turn's start."""
        if record["type"].text == "turn_context":
            return record["timestamp"].text
        return record["payload"]["info"]["total_token_usage"]["total_tokens"].count or None

    def take(self, record: Data) -> None:
        """Note the model of a turn, or count the tokens of one request."""
        self.out.model(record["payload"]["model"].text)
        self.out.spend(_usage(record["payload"]["info"]["last_token_usage"]), self.key(record))


def _usage(usage: Data) -> Usage:
    read, written = usage["cached_input_tokens"].count, usage["cache_write_input_tokens"].count
    return Usage(
        input_tokens=max(usage["input_tokens"].count - read - written, 0),
        output_tokens=usage["output_tokens"].count,
        cache_read_tokens=read,
        cache_write_tokens=written,
    )


class Codex(StreamingProvider, SessionFiles):
    """Runs `codex app-server`, or `codex exec` where only that does what the agent asks for."""

    name = "codex"
    executable = "codex"
    install = "run `npm install -g @openai/codex`"
    login_variables = (
        "CODEX_API_KEY",
        "CODEX_ACCESS_TOKEN",
        "CODEX_CA_CERTIFICATE",
        "CODEX_HOME",
        "OPENAI_*",
    )
    takes_mcp_servers = True
    takes_messages = True
    reader = CodexReader

    def billing(self, env: Mapping[str, str]) -> str:
        """`codex exec` prefers CODEX_API_KEY to a saved login."""
        return key_pays("CODEX_API_KEY") if env.get("CODEX_API_KEY") else LOGIN_PAYS

    def can_steer(self, job: Job) -> bool:
        """The app server ignores CODEX_API_KEY, and lacks most of the options of `codex exec`."""
        has_shared_options = _SHARED_OPTIONS.issuperset(job.agent.extra_args[::2])
        return super().can_steer(job) and has_shared_options and not job.env.get("CODEX_API_KEY")

    def invocation(self, job: Job) -> Invocation:
        """Send the prompt on standard input, and the MCP servers as a setting."""
        servers = {server.name: mcp.described(server) for server in job.agent.mcp_servers}
        settings = [
            *("--config", "allow_login_shell=false"),  # A login shell drops `taskyard` from the PATH.
            *option("--config", f"mcp_servers={_toml(servers)}" if servers else ""),
            *job.agent.extra_args,
        ]
        if self.can_steer(job):
            return Invocation(["app-server", *settings], job.prompt, reader=CodexDialogue)
        arguments = [
            *("exec", "--json", "--skip-git-repo-check", "--dangerously-bypass-approvals-and-sandbox"),
            *("--cd", str(job.cwd)),  # Without this, a resumed thread works where it began.
            *option("--model", job.agent.model),
            *settings,
            *option("resume", job.session_id),
            "-",
        ]
        return Invocation(arguments, job.prompt)

    def ledger(self, job: Job, out: Output) -> CodexLedger:
        """Follow the thread's rollout file."""
        return CodexLedger(self, job, out)


def _toml(value: object) -> str:
    """An inline table. TOML writes strings, and lists of them, as JSON does."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(item)}" for key, item in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)
