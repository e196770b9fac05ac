"""Antigravity CLI, in releases that have `--input-format stream-json`. Never run against the real tool."""

import json

from taskyard.runtime_agent.providers import failures
from taskyard.runtime_agent.providers.base import Answer, Failure, Job
from taskyard.runtime_agent.providers.data import Data
from taskyard.runtime_agent.providers.streaming import Invocation, Reader, StreamingProvider, option
from taskyard.v1.common_pb2 import Usage
from taskyard.v1.task_pb2 import FAILURE_CAUSE_NO_RESULT


class AntigravityReader(Reader):
    """Reads the steps and the result that `agy` prints."""

    logged_call = ""
    model_replied = False

    def event(self, event: Data) -> None:
        """Log one event, and note the session, usage or result that it carries."""
        match event["event"].text:
            case "init":
                self.out.session(event["conversation_id"].text)
            case "step_update":
                self._step(event["step_update"])
            case "result":
                self._result(event["result"])

    def _step(self, step: Data) -> None:
        index, info = step["step_index"].shown, step["tool_info"]
        finished = step["state"].text != "ACTIVE"
        if step["usage"]:  # The result's own usage covers the whole conversation, not this run.
            self.out.spend(_usage(step["usage"]), index)
        if step["step_type"].text == "agent_response":
            self.model_replied = True
            self.out.delta(step["text_delta"].text)
        elif step["step_type"].text == "tool":
            if index != self.logged_call:
                self.logged_call = index
                self.out.tool_call(index, step["tool_name"].text, info["parameters"].shown)
            if finished:
                self.out.tool_result(index, info["output"].shown or info["error"].shown, bool(info["error"]))

    def _result(self, result: Data) -> None:
        status = result["status"].text
        if status != "SUCCESS":
            message = result["error"].shown or f"The run ended as {status}."
            self.out.result = failures.failure(message, FAILURE_CAUSE_NO_RESULT)
        elif result["response"] or self.model_replied:
            self.out.result = Answer(result["response"].text.strip())
        else:  # A run with an unknown model ends like this.
            self.out.result = Failure(
                FAILURE_CAUSE_NO_RESULT, "It reported success, but no model had replied."
            )


def _usage(usage: Data) -> Usage:
    return Usage(
        input_tokens=usage["input_tokens"].count,
        output_tokens=usage["output_tokens"].count,
        cache_read_tokens=usage["cache_read_tokens"].count,
    )


class Antigravity(StreamingProvider):
    """Runs `agy` in its print mode."""

    name = "antigravity"
    executable = "agy"
    install = "follow antigravity.google/docs/cli"
    login_variables = ("ANTIGRAVITY_*", "AGY_*", "GEMINI_API_KEY", "GOOGLE_CLOUD_*")
    reader = AntigravityReader

    def invocation(self, job: Job) -> Invocation:
        """Send the prompt as one JSON event on standard input."""
        arguments = [
            *("--input-format", "stream-json", "--output-format", "stream-json"),
            *("--dangerously-skip-permissions", "--add-dir", str(job.cwd)),
            # Its default limit of five minutes would end a run as if it had succeeded.
            *("--print-timeout", "720h"),
            *option("--model", job.agent.model),
            *option("--conversation", job.session_id),
            *job.agent.extra_args,
        ]
        return Invocation(arguments, json.dumps({"event": "user", "message": {"content": job.prompt}}) + "\n")
