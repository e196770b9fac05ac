"""Claude Code."""

import uuid
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime

from taskyard.runtime_agent.providers import failures, mcp, resets
from taskyard.runtime_agent.providers.base import Answer, Failure, Job
from taskyard.runtime_agent.providers.data import Data
from taskyard.runtime_agent.providers.dialogue import Dialogue
from taskyard.runtime_agent.providers.provider import LOGIN_PAYS, key_pays
from taskyard.runtime_agent.providers.sessions import SessionFiles
from taskyard.runtime_agent.providers.streaming import Invocation, Reader, StreamingProvider, option
from taskyard.runtime_agent.providers.user_files import hand_over
from taskyard.v1 import task_pb2 as task
from taskyard.v1.common_pb2 import Usage

# The `error` of the message that reports a failed request. `invalid_request` is left out, because it also
# labels spent extra usage and every failed compaction.
_ERROR_CAUSES = {
    **dict.fromkeys(
        ("authentication_failed", "oauth_org_not_allowed", "cloud_credential_error"), task.FAILURE_CAUSE_AUTH
    ),
    **dict.fromkeys(("account_on_hold", "verification_required"), task.FAILURE_CAUSE_AUTH),
    **dict.fromkeys(("rate_limit", "billing_error"), task.FAILURE_CAUSE_QUOTA),
    **dict.fromkeys(("server_error", "overloaded"), task.FAILURE_CAUSE_PROVIDER),
}
# The values of a result's `terminal_reason` which mean that the conversation no longer fits.
_FULL_CONTEXT = ("prompt_too_long", "blocking_limit", "rapid_refill_breaker")
_CLOUDS = {"BEDROCK": "Amazon Bedrock", "VERTEX": "Google Cloud", "FOUNDRY": "Microsoft Foundry"}


class ClaudeReader(Reader):
    """Reads Claude Code's `stream-json` output."""

    streamed_message = ""
    streamed_usage = Data()
    reset_time: datetime | None = None
    error_label = ""

    def event(self, event: Data) -> None:
        """Log one event, and note the session, usage or result that it carries."""
        match event["type"].text, event["subtype"].text:
            case "system", "init":
                self.out.session(event["session_id"].text)
                self.out.model(event["model"].text)
            case "system", "api_retry":
                reason = failures.with_status(event["error"].shown, event["error_status"].count)
                self.out.stderr(f"The model request failed and will be retried: {reason}")
            case "stream_event", _ if not event["parent_tool_use_id"]:
                self._stream(event["event"])
            case "assistant" | "user", _:
                if event["type"].text == "assistant" and not event["parent_tool_use_id"]:
                    self.error_label = event["error"].text
                self._message(event["message"])
            case "rate_limit_event", _ if event["rate_limit_info"]["status"].text == "rejected":
                self.reset_time = _moment(event["rate_limit_info"]["resetsAt"].count)
            case "result", _:
                self._result(event)

    def _stream(self, event: Data) -> None:
        match event["type"].text:
            case "message_start":
                self.streamed_message = event["message"]["id"].text
                self.streamed_usage = event["message"]["usage"]
                self.out.spend(_usage(self.streamed_usage), self.streamed_message)
            case "content_block_delta":
                self.out.delta(event["delta"]["text"].text)
            case "content_block_stop":
                self.out.end_message()
            case "message_delta":
                self.out.spend(_usage(event["usage"], self.streamed_usage), self.streamed_message)

    def _message(self, message: Data) -> None:
        # A subagent's messages are not streamed, so they are logged and counted here.
        unseen = message["role"].text == "assistant" and message["id"].text != self.streamed_message
        if unseen:
            self.out.spend(_usage(message["usage"]), message["id"].text)
        for block in message["content"]:
            match block["type"].text:
                case "text" if unseen:
                    self.out.text(block["text"].text)
                case "thinking":
                    self.out.thinking(block["thinking"].text)
                case "tool_use":
                    self.out.tool_call(block["id"].text, block["name"].text, block["input"].shown)
                case "tool_result":
                    self.out.tool_result(
                        block["tool_use_id"].text, block["content"].shown, bool(block["is_error"])
                    )

    def _result(self, event: Data) -> None:
        # After a resume, `total_cost_usd` covers the whole session. Older releases lack the other figure.
        models = event["model_usage_since_last_result"].fields().values()
        if models:
            self.out.spend(Usage(cost_usd=sum(model["costUSD"].amount for model in models)))
        elif not self.job.session_id:
            self.out.spend(Usage(cost_usd=event["total_cost_usd"].amount), "session")
        self.out.settle(_usage(event["usage"]))
        failed = event["is_error"] or event["subtype"].text.startswith("error")
        self.out.result = self._failure(event) if failed else Answer(event["result"].text)

    def _failure(self, event: Data) -> Failure:
        message = event["result"].text or " ".join(error.text for error in event["errors"])
        message = failures.with_status(message or event["subtype"].text, event["api_error_status"].count)
        labelled = _ERROR_CAUSES.get(self.error_label, failures.UNKNOWN)
        if event["stop_reason"].text == "refusal":  # The model would refuse every later turn of the session.
            labelled = labelled or task.FAILURE_CAUSE_INVALID_REQUEST
        is_full = event["terminal_reason"].text in _FULL_CONTEXT
        otherwise = task.FAILURE_CAUSE_CONTEXT if is_full else failures.UNKNOWN
        failure = failures.failure(message, otherwise, labelled=labelled)
        if failure.cause == task.FAILURE_CAUSE_QUOTA and self.reset_time:
            return replace(failure, quota_reset_time=self.reset_time)
        return failure


class ClaudeDialogue(ClaudeReader, Dialogue):
    """Also writes Claude Code's `stream-json` input."""

    def begin(self, prompt: str) -> None:
        """Send the prompt, which is a message like any other."""
        self.steer(uuid.uuid4().hex, prompt)

    def steer(self, message_id: str, text: str) -> None:
        """Send a message. Claude Code takes it in at its next step, or else begins another turn for it."""
        self.send(type="user", uuid=str(uuid.UUID(message_id)), message={"role": "user", "content": text})

    def event(self, event: Data) -> None:
        """Follow the messages too. After its input ends, it works off its queue and exits."""
        super().event(event)
        match event["type"].text:
            case "system" if event["subtype"].text == "init":
                self.under_way.set()
            case "command_lifecycle":
                self.note_accepted(event["command_uuid"].text.replace("-", ""))
            case "user" if event["isReplay"]:
                self.note_echo(event["message"]["content"].shown)
            case "result":
                self.hang_up()


def _usage(usage: Data, earlier: Data | None = None) -> Usage:
    def count(name: str) -> int:
        return usage[name].count or (earlier[name].count if earlier else 0)

    return Usage(
        input_tokens=count("input_tokens"),
        output_tokens=count("output_tokens"),
        cache_read_tokens=count("cache_read_input_tokens"),
        cache_write_tokens=count("cache_creation_input_tokens"),
    )


def _moment(seconds: int) -> datetime | None:
    latest = datetime.now(UTC) + resets.LONGEST_WAIT
    return datetime.fromtimestamp(seconds, UTC) if 0 < seconds < latest.timestamp() else None


class Claude(StreamingProvider, SessionFiles):
    """Runs `claude --print`."""

    name = "claude"
    executable = "claude"
    install = "run `npm install -g @anthropic-ai/claude-code`"
    login_variables = (
        *("ANTHROPIC_*", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CONFIG_DIR"),
        *("CLAUDE_CODE_USE_*", "CLAUDE_CODE_SKIP_*_AUTH", "CLOUD_ML_REGION", "VERTEX_REGION_*"),
        *("AWS_REGION", "AWS_PROFILE", "AWS_BEARER_TOKEN_BEDROCK"),
        *("CLAUDE_CODE_CLIENT_CERT", "CLAUDE_CODE_CLIENT_KEY*", "CLAUDE_CODE_CERT_STORE"),
        *("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_ERROR_REPORTING"),
        "DISABLE_AUTOUPDATER",
    )
    takes_mcp_servers = True
    takes_skills = True
    skills_folder = "added/.claude/skills"  # It finds the skills of each folder that `--add-dir` names.
    takes_instructions = True
    takes_messages = True
    runs_as_root = False
    reader = ClaudeReader

    def billing(self, env: Mapping[str, str]) -> str:
        """Follow the order in which Claude Code picks among its credentials."""
        for word, cloud in _CLOUDS.items():
            if env.get(f"CLAUDE_CODE_USE_{word}", "").lower() in ("1", "true", "yes", "on"):
                return f"Your {cloud} account pays, because CLAUDE_CODE_USE_{word} is set."
        for name in ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"):
            if env.get(name):
                return key_pays(name)
        if env.get("CLAUDE_CODE_OAUTH_TOKEN"):
            return "The subscription in CLAUDE_CODE_OAUTH_TOKEN pays."
        return LOGIN_PAYS

    def invocation(self, job: Job) -> Invocation:
        """Send the prompt on standard input, and the instructions and MCP servers in files."""
        agent = job.agent
        instructions = agent.instructions and hand_over(job, "instructions.md", agent.instructions)
        # It states a cost only when it ends, so it must watch a cap on money itself.
        cap = str(agent.task_budget.cost_usd) if agent.task_budget.cost_usd and not job.session_id else ""
        arguments = [
            *option("--mcp-config", mcp.config_file(job)),
            *option("--add-dir", job.skills.removesuffix("/.claude/skills")),
            *("--print", "--output-format", "stream-json", "--verbose", "--include-partial-messages"),
            *("--permission-mode", "bypassPermissions"),
            *option("--model", agent.model),
            *option("--append-system-prompt-file", instructions),
            *option("--max-budget-usd", cap),
            *option("--resume", job.session_id),
            *agent.extra_args,
        ]
        if not self.can_steer(job):
            return Invocation(arguments, job.prompt)
        streaming = ["--input-format", "stream-json", "--replay-user-messages"]
        return Invocation([*streaming, *arguments], job.prompt, reader=ClaudeDialogue)

    def is_conversation(self, line: bytes) -> bool:
        """Claude Code records a message when it is queued, but does not restore its queue."""
        return Data.parse(line)["type"].text in ("user", "attachment")
