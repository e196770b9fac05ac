"""Pi."""

from taskyard.runtime_agent.providers import failures
from taskyard.runtime_agent.providers.base import Answer, Job
from taskyard.runtime_agent.providers.data import Data
from taskyard.runtime_agent.providers.dialogue import Dialogue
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


class PiDialogue(PiReader, Dialogue):
    """Also writes the commands of Pi's RPC mode, in which it runs until its input ends."""

    # After an error, Pi may try again by itself: at once, or when it has shortened the conversation.
    will_retry = False

    def begin(self, prompt: str) -> None:
        """Ask for the session's ID, and send the prompt."""
        self.send(type="get_state", id="session")
        self.send(type="prompt", message=prompt)

    def steer(self, message_id: str, text: str) -> None:
        """Queue a message for Pi's next request to the model."""
        self.send(type="steer", id=message_id, message=text)

    def event(self, event: Data) -> None:
        """Follow the messages too, and find out when Pi has come to rest."""
        super().event(event)
        match event["type"].text:
            case "response":
                self._response(event)
            case "agent_start":
                self.will_retry = False
                self.under_way.set()
            case "message_end" if event["message"]["role"].text == "user":
                self.note_echo(event["message"]["content"].shown)
            case "auto_retry_start":
                self.will_retry = True
            case "agent_end" | "compaction_end" | "auto_retry_end":
                self.will_retry = bool(event["willRetry"])
                self.send(type="get_state", id="at rest")  # Pi announces a retry before it answers this.
            case "extension_ui_request":  # Nobody is there to answer an extension's question.
                self.send(type="extension_ui_response", id=event["id"].text, cancelled=True)

    def _response(self, response: Data) -> None:
        state = response["data"]
        match response["id"].text, bool(response["success"]):
            case "session", True:
                self.out.session(state["sessionId"].text)
            case "at rest", True:
                is_busy = self.will_retry or state["isStreaming"] or state["isCompacting"]
                self.done = self.under_way.is_set() and not is_busy
            case message_id, True:
                self.note_accepted(message_id)
            case _ if response["command"].text == "prompt":
                self.out.result, self.done = failures.failure(response["error"].text), True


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
    """Runs `pi` in its RPC mode, or for an agent with its own command, `pi --print`."""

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
    takes_messages = True
    takes_skills = True
    reader = PiReader

    def invocation(self, job: Job) -> Invocation:
        """Send the prompt on standard input, and the instructions in a file."""
        instructions = job.agent.instructions and hand_over(job, "instructions.md", job.agent.instructions)
        arguments = [
            *(("--mode", "rpc") if self.can_steer(job) else ("--print", "--mode", "json")),
            *option("--model", job.agent.model),
            *option("--append-system-prompt", instructions),
            *option("--skill", job.skills),
            *option("--session", job.session_id),
            *job.agent.extra_args,
        ]
        return Invocation(arguments, job.prompt, reader=PiDialogue if self.can_steer(job) else None)
