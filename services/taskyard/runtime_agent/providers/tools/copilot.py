"""GitHub Copilot CLI. It also speaks ACP, but there it passes off API failures as answers."""

import json
from collections.abc import Hashable, Iterable
from pathlib import Path

from taskyard.runtime_agent.providers import failures, mcp
from taskyard.runtime_agent.providers.base import Answer, Failure, Job
from taskyard.runtime_agent.providers.data import Data
from taskyard.runtime_agent.providers.output import Output
from taskyard.runtime_agent.providers.sessions import FileLedger, SessionFiles, amended
from taskyard.runtime_agent.providers.streaming import Invocation, Reader, StreamingProvider, option
from taskyard.runtime_agent.providers.user_files import tool_home
from taskyard.v1.common_pb2 import Usage


class CopilotReader(Reader):
    streamed_message = ""
    error: Failure | None = None

    def event(self, event: Data) -> None:
        data = event["data"]
        match event["type"].text:
            case "user.message":  # it names the session only in its last line
                self.out.session(self.job.session_id or self.job.new_session_id)
            case "assistant.message_delta":
                self.streamed_message = data["messageId"].text
                self.out.delta(data["deltaContent"].text)
            case "assistant.message":
                self.error = None
                self.out.end_message()
                if data["content"] and data["messageId"].text != self.streamed_message:
                    self.out.text(data["content"].text)
            case "assistant.reasoning":
                self.out.thinking(data["content"].text)
            case "tool.execution_start":
                self.out.tool_call(data["toolCallId"].text, data["toolName"].text, data["arguments"].shown)
            case "tool.execution_complete":
                output = data["result"]["content"].shown or data["error"]["message"].shown
                self.out.tool_result(data["toolCallId"].text, output, not data["success"])
            case "session.error":
                self.error = failures.failure(
                    failures.with_status(data["message"].text, data["statusCode"].count)
                )
            case "result":
                self.out.result = self.error or (None if event["exitCode"] else Answer(self.out.last_message))


class CopilotLedger(FileLedger):
    def key(self, record: Data) -> Hashable:
        return record["id"].text if record["type"].text == "session.usage_record" else None

    def take(self, record: Data) -> None:
        tokens = record["data"]["usage"]
        read, written = tokens["cacheReadTokens"].count, tokens["cacheWriteTokens"].count
        usage = Usage(
            input_tokens=max(tokens["inputTokens"].count - read - written, 0),
            output_tokens=tokens["outputTokens"].count,
            cache_read_tokens=read,
            cache_write_tokens=written,
        )
        self.out.spend(usage, self.key(record))


class Copilot(StreamingProvider, SessionFiles):
    name = "copilot"
    executable = "copilot"
    install = "run `npm install -g @github/copilot`"
    # Not GH_TOKEN, which may be the runtime's own key to the repositories.
    login_variables = ("COPILOT_*", "GH_HOST")
    takes_mcp_servers = True
    relocated_files = ("workspace.yaml", "events.jsonl")
    reader = CopilotReader

    def invocation(self, job: Job) -> Invocation:
        servers = mcp.config_file(job, tools=["*"])
        arguments = [
            *("--output-format", "json", "--allow-all", "--no-ask-user", "--no-auto-update"),
            f"--resume={job.session_id}" if job.session_id else f"--session-id={job.new_session_id}",
            *option("--model", job.agent.model),
            *option("--additional-mcp-config", servers and f"@{servers}"),
            *job.agent.extra_args,
        ]
        return Invocation(arguments, job.prompt)

    def ledger(self, job: Job, out: Output) -> CopilotLedger:
        return CopilotLedger(self, job, out)

    def session_files(self, job: Job, session_id: str) -> tuple[Path, Iterable[Path]]:
        top = self.session_folder(job, session_id)
        return top, [top / name for name in ("events.jsonl", "workspace.yaml", "plan.md")]

    def session_folder(self, job: Job, session_id: str) -> Path:
        return tool_home(job, "COPILOT_HOME", ".copilot") / "session-state" / session_id

    def relocate(self, job: Job, session_id: str, line: bytes) -> bytes:
        field = line.partition(b": ")[0]
        if field in (b"cwd", b"git_root"):
            return b"%s: %s\n" % (field, json.dumps(str(job.cwd), ensure_ascii=False).encode())
        return amended(line, "data.context", {"cwd": str(job.cwd)})
