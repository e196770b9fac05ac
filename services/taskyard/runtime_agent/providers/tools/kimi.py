"""Kimi Code."""

import hashlib
import re
from collections.abc import Hashable, Iterable
from pathlib import Path

from taskyard.runtime_agent.providers import failures
from taskyard.runtime_agent.providers.acp import AcpProvider
from taskyard.runtime_agent.providers.base import Job
from taskyard.runtime_agent.providers.data import Data
from taskyard.runtime_agent.providers.output import Output
from taskyard.runtime_agent.providers.sessions import FileLedger, SessionFiles, amended, newest
from taskyard.runtime_agent.providers.user_files import tool_home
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
    relocated_files = ("state.json", "wire.jsonl")

    def arguments(self, job: Job) -> list[str]:
        """Choose ACP."""
        return ["acp"]

    def ledger(self, job: Job, out: Output) -> KimiLedger:
        """Follow the files of the session's agents."""
        return KimiLedger(self, job, out)

    def session_files(self, job: Job, session_id: str) -> tuple[Path, Iterable[Path]]:
        """The session's state, and the files of each of its agents."""
        state = newest(_sessions(job).glob(f"*/{session_id}/state.json"))
        return (state.parent, [state, *(state.parent / "agents").rglob("*")]) if state else (job.home, [])

    def session_folder(self, job: Job, session_id: str) -> Path:
        """The session's folder, under the one that Kimi names after the working folder."""
        return _sessions(job) / _workspace_id(job) / session_id

    def relocate(self, job: Job, session_id: str, line: bytes) -> bytes:
        """Replace the recorded working folder, and the paths that follow from it."""
        for agent in Data.parse(line)["agents"].fields():
            folder = self.session_folder(job, session_id) / "agents" / agent
            line = amended(line, f"agents.{agent}.homedir", str(folder))
        return amended(amended(line, "cwd", str(job.cwd)), "workspaceId", _workspace_id(job))


def _sessions(job: Job) -> Path:
    return tool_home(job, "KIMI_CODE_HOME", ".kimi-code") / "sessions"


def _workspace_id(job: Job) -> str:
    name = re.sub(r"[^a-z0-9._-]+", "-", job.cwd.name.lower()).strip("-")[:40].strip("-")
    return f"wd_{name or 'workspace'}_{hashlib.sha256(bytes(job.cwd)).hexdigest()[:12]}"
