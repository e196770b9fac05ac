"""Kimi Code."""

from collections.abc import Hashable

from taskyard.runtime_agent.providers import failures
from taskyard.runtime_agent.providers.acp import AcpProvider
from taskyard.runtime_agent.providers.base import Job
from taskyard.runtime_agent.providers.data import Data
from taskyard.runtime_agent.providers.output import Output
from taskyard.runtime_agent.providers.sessions import FileLedger, SessionFiles
from taskyard.v1 import task_pb2 as task
from taskyard.v1.common_pb2 import Usage

# The `code` of a failed turn's error. Its code for a refused login is left out, as a spent plan is a 403 too.
_ERROR_CAUSES = {
    "provider.rate_limit": task.FAILURE_CAUSE_QUOTA,
    "provider.filtered": task.FAILURE_CAUSE_INVALID_REQUEST,
    "context.overflow": task.FAILURE_CAUSE_CONTEXT,
    "auth.login_required": task.FAILURE_CAUSE_AUTH,
}


class KimiLedger(FileLedger):
    """Reads usage and failures from the session's files, since Kimi reports neither over ACP."""

    def key(self, record: Data) -> Hashable:
        """The kind, agent and time of a usage record or of a turn's end."""
        if record["type"].text not in ("usage.record", "turn.ended"):
            return None
        return record["type"].text, record["agentId"].text, record["time"].shown

    def take(self, record: Data) -> None:
        """Count the tokens of one request, or note that the main agent's turn failed."""
        tokens = record["usage"]
        self.out.model(record["model"].text)
        usage = Usage(
            input_tokens=tokens["inputOther"].count,
            output_tokens=tokens["output"].count,
            cache_read_tokens=tokens["inputCacheRead"].count,
            cache_write_tokens=tokens["inputCacheCreation"].count,
        )
        self.out.spend(usage, self.key(record))
        if record["reason"].text == "failed" and record["agentId"].text == "main":
            error = record["error"]
            labelled = _ERROR_CAUSES.get(error["code"].text, failures.UNKNOWN)
            self.out.result = failures.failure(
                error["message"].text, task.FAILURE_CAUSE_PROVIDER, labelled=labelled
            )


class Kimi(AcpProvider, SessionFiles):
    """Runs `kimi` over ACP."""

    name = "kimi"
    executable = "kimi"
    install = "run `npm install -g @moonshot-ai/kimi-code`"
    login_variables = ("KIMI_*", "MOONSHOT_API_KEY")
    usage_in_reply = False

    def arguments(self, job: Job) -> list[str]:
        """Choose ACP."""
        return ["acp"]

    def ledger(self, job: Job, out: Output) -> KimiLedger:
        """Follow the files of the session's agents."""
        return KimiLedger(self, job, out)
