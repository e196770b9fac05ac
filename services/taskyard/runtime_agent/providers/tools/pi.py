"""Pi."""

from taskyard.runtime_agent.providers import failures
from taskyard.runtime_agent.providers.base import Answer, Job
from taskyard.runtime_agent.providers.data import Data
from taskyard.runtime_agent.providers.provider import VENDOR_KEYS
from taskyard.runtime_agent.providers.sessions import SessionFiles
from taskyard.runtime_agent.providers.streaming import Invocation, Reader, StreamingProvider, option
from taskyard.runtime_agent.providers.user_files import hand_over
from taskyard.v1.common_pb2 import Usage


class PiReader(Reader):
    """Reads Pi's JSON events."""

    def event(self, event: Data) -> None:
        """Log one event, and note the session, usage or result that it carries."""
        update = event["assistantMessageEvent"]
        match event["type"].text, update["type"].text:
            case "session", _:
                self.out.session(event["id"].text)
            case "message_update", "text_delta":
                self.out.delta(update["delta"].text)
            case "message_update", "thinking_delta":
                self.out.thinking(update["delta"].text)
            case "message_end", _ if event["message"]["role"].text == "assistant":
                self._message_ended(event["message"])
            case "tool_execution_start", _:
                self.out.tool_call(event["toolCallId"].text, event["toolName"].text, event["args"].shown)
            case "tool_execution_end", _:
                output = event["result"]["content"].shown
                self.out.tool_result(event["toolCallId"].text, output, bool(event["isError"]))

    def _message_ended(self, message: Data) -> None:
        """It exits with 0 whatever happened, and retries by itself, so the last message decides."""
        self.out.end_message()
        self.out.model(message["model"].text)
        self.out.spend(usage_of(message["usage"]))
        match message["stopReason"].text:
            case "stop":
                self.out.result = Answer("".join(block["text"].text for block in message["content"]).strip())
            case "error" | "aborted":
                self.out.result = failures.failure(message["errorMessage"].text)
            case _:
                self.out.result = None


def usage_of(usage: Data) -> Usage:
    """Convert the usage of one of Pi's messages. OpenClaw's have the same form."""
    return Usage(
        input_tokens=usage["input"].count,
        output_tokens=usage["output"].count,
        cache_read_tokens=usage["cacheRead"].count,
        cache_write_tokens=usage["cacheWrite"].count,
        cost_usd=usage["cost"]["total"].amount,
    )


class Pi(StreamingProvider, SessionFiles):
    """Runs `pi --print`."""

    name = "pi"
    executable = "pi"
    install = "run `npm install -g @mariozechner/pi-coding-agent`"
    login_variables = (
        "PI_CODING_AGENT_DIR",
        "PI_OFFLINE",
        "PI_TELEMETRY",
        "ANTHROPIC_OAUTH_TOKEN",
        *VENDOR_KEYS,
    )
    takes_instructions = True
    takes_skills = True
    reader = PiReader

    def invocation(self, job: Job) -> Invocation:
        """Send the prompt on standard input, and the instructions in a file."""
        instructions = job.agent.instructions and hand_over(job, "instructions.md", job.agent.instructions)
        arguments = [
            *("--print", "--mode", "json"),
            *option("--model", job.agent.model),
            *option("--append-system-prompt", instructions),
            *option("--skill", job.skills),
            *option("--session", job.session_id),
            *job.agent.extra_args,
        ]
        return Invocation(arguments, job.prompt)
