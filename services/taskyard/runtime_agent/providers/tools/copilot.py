"""GitHub Copilot CLI. It also speaks ACP, but over ACP it reports API failures as answers."""

from collections.abc import Hashable

from taskyard.runtime_agent.providers import failures, mcp
from taskyard.runtime_agent.providers.base import Answer, Failure, Job
from taskyard.runtime_agent.providers.data import Data
from taskyard.runtime_agent.providers.output import Output
from taskyard.runtime_agent.providers.sessions import FileLedger, SessionFiles
from taskyard.runtime_agent.providers.streaming import Invocation, Reader, StreamingProvider, option
from taskyard.v1 import task_pb2 as task
from taskyard.v1.common_pb2 import Usage

_SKILL_FOLDERS = "COPILOT_SKILLS_DIRS"
# The `errorType` of a `session.error` event.
_ERROR_CAUSES = {
    "authentication": task.FAILURE_CAUSE_AUTH,
    "authorization": task.FAILURE_CAUSE_AUTH,
    "quota": task.FAILURE_CAUSE_QUOTA,
    "rate_limit": task.FAILURE_CAUSE_QUOTA,
    "context_limit": task.FAILURE_CAUSE_CONTEXT,
}


class CopilotReader(Reader):
    """Reads Copilot's JSON events."""

    streamed_message = ""
    error: Failure | None = None

    def event(self, event: Data) -> None:
        """Log one event, and note the session, usage or result that it carries."""
        data = event["data"]
        match event["type"].text:
            case "user.message":  # Copilot names the session only at the end, so we use the ID we gave it.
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
                    failures.with_status(data["message"].text, data["statusCode"].count),
                    labelled=_ERROR_CAUSES.get(data["errorType"].text, failures.UNKNOWN),
                )
            case "result":
                self.out.result = self.error or (None if event["exitCode"] else Answer(self.out.last_message))


class CopilotLedger(FileLedger):
    """Reads usage from the session's events file, since Copilot prints none."""

    def key(self, record: Data) -> Hashable:
        """The ID of a usage record."""
        return record["id"].text if record["type"].text == "session.usage_record" else None

    def take(self, record: Data) -> None:
        """Count the tokens of one request."""
        tokens = record["data"]["usage"]
        self.out.model(tokens["model"].text)
        read, written = tokens["cacheReadTokens"].count, tokens["cacheWriteTokens"].count
        usage = Usage(
            input_tokens=max(tokens["inputTokens"].count - read - written, 0),
            output_tokens=tokens["outputTokens"].count,
            cache_read_tokens=read,
            cache_write_tokens=written,
        )
        self.out.spend(usage, self.key(record))


class Copilot(StreamingProvider, SessionFiles):
    """Runs `copilot` with JSON output."""

    name = "copilot"
    executable = "copilot"
    install = "run `npm install -g @github/copilot`"
    # Not GH_TOKEN, which may be the runtime's own key to the repositories.
    login_variables = ("COPILOT_*", "GH_HOST")
    takes_mcp_servers = True
    takes_skills = True
    reader = CopilotReader

    def invocation(self, job: Job) -> Invocation:
        """Send the prompt on standard input, and choose the ID of a new session."""
        servers = mcp.config_file(job, tools=["*"])
        arguments = [
            *("--output-format", "json", "--allow-all", "--no-ask-user", "--no-auto-update"),
            f"--resume={job.session_id}" if job.session_id else f"--session-id={job.new_session_id}",
            *option("--model", job.agent.model),
            *option("--additional-mcp-config", servers and f"@{servers}"),
            *job.agent.extra_args,
        ]
        folders = ",".join(filter(None, [job.env.get(_SKILL_FOLDERS), job.skills]))
        return Invocation(arguments, job.prompt, {_SKILL_FOLDERS: folders} if job.skills else {})

    def ledger(self, job: Job, out: Output) -> CopilotLedger:
        """Follow the session's events file."""
        return CopilotLedger(self, job, out)
