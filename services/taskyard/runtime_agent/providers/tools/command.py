"""Any program. Its exit code decides, and a few kinds of JSON line tell more."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from taskyard.core import enums
from taskyard.core.text import headline
from taskyard.runtime_agent.providers import failures, resets
from taskyard.runtime_agent.providers.base import Answer, Failure, Job, Result
from taskyard.runtime_agent.providers.data import Data
from taskyard.runtime_agent.providers.output import Output, SessionRefused
from taskyard.runtime_agent.providers.streaming import Invocation, Reader, StreamingProvider
from taskyard.v1 import task_pb2 as task
from taskyard.v1.common_pb2 import Usage

_EVENTS = ("session", "usage", "result", "error", "session_refused")
_CAUSES = {enums.word(task.FailureCause.DESCRIPTOR, cause): cause for cause in task.FailureCause.values()}


class CommandReader(Reader):
    """Reads a program's output, in which a few kinds of JSON line are events."""

    def __init__(self, job: Job, out: Output) -> None:
        super().__init__(job, out)
        self.error: Failure | None = None
        if not job.session_id:  # It would get its whole prompt again, so a stop can lose nothing.
            out.replied.set()

    def line(self, line: str) -> None:
        """Take a known event as such, and log any other line as text."""
        self.out.replied.set()
        event = Data.parse(line) if line.lstrip().startswith("{") else Data()
        if event["type"].text in _EVENTS:
            self.event(event)
        else:
            self.out.text(line)

    def event(self, event: Data) -> None:
        """Note the session, usage, answer or error that an event states."""
        match event["type"].text:
            case "session":
                self.out.pin(event["session_id"].text)
            case "session_refused" if self.job.session_id:
                raise SessionRefused(headline(event["text"].text) or "the program refused it")
            case "usage":
                self.out.model(event["model"].text)
                self.out.spend(
                    Usage(
                        input_tokens=event["input_tokens"].count,
                        output_tokens=event["output_tokens"].count,
                        cache_read_tokens=event["cache_read_tokens"].count,
                        cache_write_tokens=event["cache_write_tokens"].count,
                        cost_usd=event["cost_usd"].amount,
                    )
                )
            case "result":
                self.out.result = Answer(event["text"].shown)
            case "error":
                self.error = _stated_failure(event)
                self.out.stderr(self.error.message)

    def conclude(self, program: str, exit_code: int) -> Result:
        """The result of the run, which the exit code decides."""
        # A program that ignores sessions has not refused one, so a failure must not run it twice.
        self.out.pin(self.out.session_id or self.job.session_id)
        if exit_code:
            return self.error or failures.ending(program, exit_code, self.out.stderr_tail)
        return self.out.result or Answer(self.out.last_message)


def _stated_failure(event: Data) -> Failure:
    found = failures.failure(event["text"].text, labelled=_CAUSES.get(event["cause"].text, failures.UNKNOWN))
    wait = timedelta(seconds=min(event["reset_seconds"].amount, resets.LONGEST_WAIT.total_seconds()))
    return replace(found, quota_reset_time=datetime.now(UTC) + wait) if wait else found


class Command(StreamingProvider):
    """Runs the agent's `command`, without a shell."""

    name = "command"
    reads_prose = False
    reader = CommandReader

    def invocation(self, job: Job) -> Invocation:
        """Send the prompt on standard input, and the session and the model as variables."""
        offered = {"TASKYARD_SESSION_ID": job.session_id, "TASKYARD_MODEL": job.agent.model}
        env = {name: value for name, value in offered.items() if value}
        return Invocation(list(job.agent.extra_args), job.prompt, env)
