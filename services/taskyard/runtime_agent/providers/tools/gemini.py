"""Gemini CLI."""

import hashlib
from collections.abc import Hashable, Iterable
from pathlib import Path

from taskyard.runtime_agent.providers.acp import AcpProvider, Call
from taskyard.runtime_agent.providers.base import Job
from taskyard.runtime_agent.providers.data import Data
from taskyard.runtime_agent.providers.output import Output
from taskyard.runtime_agent.providers.sessions import FileLedger, SessionFiles, newest
from taskyard.runtime_agent.providers.streaming import option
from taskyard.runtime_agent.providers.user_files import create_owned, open_owned, tool_home
from taskyard.v1.common_pb2 import Usage

# It gives each working folder a folder of its own, in which this file holds the path.
_MARKER = ".project_root"


class GeminiLedger(FileLedger):
    def key(self, record: Data) -> Hashable:
        return record["id"].text if record["tokens"] else None

    def take(self, record: Data) -> None:
        tokens = record["tokens"]
        usage = Usage(
            input_tokens=max(tokens["input"].count + tokens["tool"].count - tokens["cached"].count, 0),
            output_tokens=tokens["output"].count + tokens["thoughts"].count,
            cache_read_tokens=tokens["cached"].count,
        )
        self.out.spend(usage, self.key(record))


class Gemini(AcpProvider, SessionFiles):
    name = "gemini"
    executable = "gemini"
    install = "run `npm install -g @google/gemini-cli`"
    login_variables = ("GEMINI_*", "GOOGLE_API_KEY", "GOOGLE_GEMINI_*", "GOOGLE_GENAI_*", "GOOGLE_CLOUD_*")
    usage_in_reply = False

    def arguments(self, job: Job) -> list[str]:
        return ["--acp", "--yolo", "--skip-trust", *option("--model", job.agent.model)]

    async def choose_model(self, call: Call, session: Data, session_id: str, model: str) -> Data:
        return Data()  # it is on the command line

    def ledger(self, job: Job, out: Output) -> GeminiLedger:
        return GeminiLedger(self, job, out)

    def session_files(self, job: Job, session_id: str) -> tuple[Path, Iterable[Path]]:
        # A file's name holds only the start of the ID.
        named = _projects(job).glob(f"*/chats/session-*-{session_id[:8]}.jsonl")
        files = [file for file in named if Data.parse(_first_line(job, file))["sessionId"].text == session_id]
        if not (latest := newest(files)):
            return job.home, []
        chats = latest.parent
        return chats, [*(file for file in files if file.parent == chats), *(chats / session_id).rglob("*")]

    def session_folder(self, job: Job, session_id: str) -> Path:
        cwd = bytes(job.cwd.resolve())
        for marker in _projects(job).glob(f"*/{_MARKER}"):
            if _first_line(job, marker).strip() == cwd:
                return marker.parent / "chats"
        return _projects(job) / f"taskyard-{hashlib.sha256(cwd).hexdigest()[:16]}" / "chats"

    def register(self, job: Job, session_id: str) -> None:
        with create_owned(job, self.session_folder(job, session_id).with_name(_MARKER)) as marker:
            marker.write(bytes(job.cwd.resolve()))


def _projects(job: Job) -> Path:
    return tool_home(job, "GEMINI_CLI_HOME", "") / ".gemini" / "tmp"


def _first_line(job: Job, path: Path) -> bytes:
    with open_owned(job, path) as file:
        return file.readline(65536)
