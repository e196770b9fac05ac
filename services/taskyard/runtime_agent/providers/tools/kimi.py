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
from taskyard.v1.common_pb2 import Usage
from taskyard.v1.task_pb2 import FAILURE_CAUSE_PROVIDER


class KimiLedger(FileLedger):
    """Over ACP it reports no usage, and ends a turn that the API failed as if all were well."""

    def key(self, record: Data) -> Hashable:
        if record["type"].text not in ("usage.record", "turn.ended"):
            return None
        return record["type"].text, record["agentId"].text, record["time"].shown

    def take(self, record: Data) -> None:
        tokens = record["usage"]
        usage = Usage(
            input_tokens=tokens["inputOther"].count,
            output_tokens=tokens["output"].count,
            cache_read_tokens=tokens["inputCacheRead"].count,
            cache_write_tokens=tokens["inputCacheCreation"].count,
        )
        self.out.spend(usage, self.key(record))
        if record["reason"].text == "failed" and record["agentId"].text == "main":
            self.out.result = failures.failure(record["error"]["message"].text, FAILURE_CAUSE_PROVIDER)


class Kimi(AcpProvider, SessionFiles):
    name = "kimi"
    executable = "kimi"
    install = "run `npm install -g @moonshot-ai/kimi-code`"
    login_variables = ("KIMI_*", "MOONSHOT_API_KEY")
    usage_in_reply = False
    relocated_files = ("state.json", "wire.jsonl")

    def arguments(self, job: Job) -> list[str]:
        return ["acp"]

    def ledger(self, job: Job, out: Output) -> KimiLedger:
        return KimiLedger(self, job, out)

    def session_files(self, job: Job, session_id: str) -> tuple[Path, Iterable[Path]]:
        state = newest(_sessions(job).glob(f"*/{session_id}/state.json"))
        return (state.parent, [state, *(state.parent / "agents").rglob("*")]) if state else (job.home, [])

    def session_folder(self, job: Job, session_id: str) -> Path:
        return _sessions(job) / _workspace_id(job) / session_id

    def relocate(self, job: Job, session_id: str, line: bytes) -> bytes:
        for agent in Data.parse(line)["agents"].fields():
            folder = self.session_folder(job, session_id) / "agents" / agent
            line = amended(line, f"agents.{agent}.homedir", str(folder))
        return amended(amended(line, "cwd", str(job.cwd)), "workspaceId", _workspace_id(job))


def _sessions(job: Job) -> Path:
    return tool_home(job, "KIMI_CODE_HOME", ".kimi-code") / "sessions"


def _workspace_id(job: Job) -> str:
    name = re.sub(r"[^a-z0-9._-]+", "-", job.cwd.name.lower()).strip("-")[:40].strip("-")
    return f"wd_{name or 'workspace'}_{hashlib.sha256(bytes(job.cwd)).hexdigest()[:12]}"
