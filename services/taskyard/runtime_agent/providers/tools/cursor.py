"""Cursor CLI. Never run against the real tool."""

import re

from taskyard.runtime_agent.providers import failures
from taskyard.runtime_agent.providers.base import Answer, Job
from taskyard.runtime_agent.providers.data import Data
from taskyard.runtime_agent.providers.streaming import Invocation, Reader, StreamingProvider, option
from taskyard.v1.common_pb2 import Usage


class CursorReader(Reader):
    """Reads Cursor's `stream-json` output."""

    def line(self, line: str) -> None:
        """Take in one line, without the name of a stream that Cursor may put before it."""
        super().line(re.sub(r"^std(?:out|err):\s*", "", line))

    def event(self, event: Data) -> None:
        """Log one event, and note the session, usage or result that it carries."""
        match event["type"].text, event["subtype"].text:
            case "system", "init":
                self.out.session(event["session_id"].text)
            case "assistant", _:
                self.out.text("".join(block["text"].text for block in event["message"]["content"]))
            case "thinking", _:
                self.out.thinking(event["text"].text)
            case "tool_call", "started" | "completed" as stage:
                self._tool(event["call_id"].text, event["tool_call"], stage)
            case ("error", _) | ("system", "error"):
                self.out.result = failures.failure(event["error"].shown or event["message"].shown)
            case "result", subtype:
                self.done = True
                self.out.settle(_usage(event["usage"]))
                if event["is_error"] or subtype == "error":
                    self.out.result = failures.failure(event["result"].text or event["error"].shown)
                else:  # The event's `result` joins all the messages, so the last one is the better answer.
                    self.out.result = Answer(self.out.last_message or event["result"].text)

    def _tool(self, call_id: str, payload: Data, stage: str) -> None:
        """The payload lies under a key such as `readToolCall`, or under `function`."""
        for key, call in payload.fields().items():
            if key != "function" and not key.endswith("ToolCall"):
                continue
            if stage == "started":
                name = call["name"].text or key.removesuffix("ToolCall")
                self.out.tool_call(call_id, name, call["args"].shown or call["arguments"].shown)
            else:
                result = call["result"]
                failed = bool(result) and "success" not in result.fields()
                self.out.tool_result(call_id, result["success"].shown or result.shown, failed)


def _usage(usage: Data) -> Usage:
    counts = {name.replace("_", "").lower(): field.count for name, field in usage.fields().items()}
    return Usage(
        input_tokens=counts.get("inputtokens", 0),
        output_tokens=counts.get("outputtokens", 0),
        cache_read_tokens=counts.get("cachereadtokens", 0),
        cache_write_tokens=counts.get("cachewritetokens", 0),
    )


class Cursor(StreamingProvider):
    """Runs `cursor-agent --print`."""

    name = "cursor"
    executable = "cursor-agent"
    install = "follow cursor.com/docs/cli"
    login_variables = ("CURSOR_API_KEY", "CURSOR_CONFIG_DIR")
    reader = CursorReader

    def invocation(self, job: Job) -> Invocation:
        """Send the prompt on standard input."""
        arguments = [
            *("--print", "--output-format", "stream-json", "--yolo", "--workspace", str(job.cwd)),
            *option("--model", job.agent.model),
            *option("--resume", job.session_id),
            *job.agent.extra_args,
        ]
        return Invocation(arguments, job.prompt)
