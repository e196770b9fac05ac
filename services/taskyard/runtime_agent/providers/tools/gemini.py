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
    """Reads usage from the session's chat file, which has it after each request."""

    def key(self, record: Data) -> Hashable:
        """The ID of a message that has token counts."""
        return record["id"].text if record["tokens"] else None

    def take(self, record: Data) -> None:
        """Count the tokens of one request."""
        tokens = record["tokens"]
        self.out.model(record["model"].text)
        usage = Usage(
            input_tokens=max(tokens["input"].count + tokens["tool"].count - tokens["cached"].count, 0),
            output_tokens=tokens["output"].count + tokens["thoughts"].count,
            cache_read_tokens=tokens["cached"].count,
        )
        self.out.spend(usage, self.key(record))


class Gemini(AcpProvider, SessionFiles):
    """Runs `gemini` over ACP."""

    name = "gemini"
    executable = "gemini"
    install = "run `npm install -g @google/gemini-cli`"
    login_variables = ("GEMINI_*", "GOOGLE_API_KEY", "GOOGLE_GEMINI_*", "GOOGLE_GENAI_*", "GOOGLE_CLOUD_*")
    usage_in_reply = False

    def arguments(self, job: Job) -> list[str]:
        """Choose ACP and the model, and skip approvals and the question about trusting the folder."""
        return ["--acp", "--yolo", "--skip-trust", *option("--model", job.agent.model)]

    async def choose_model(self, call: Call, session: Data, session_id: str, model: str) -> Data:
        """Do nothing, because the model was given on the command line."""
        return Data()

    def ledger(self, job: Job, out: Output) -> GeminiLedger:
        """Follow the session's chat file."""
        return GeminiLedger(self, job, out)

    def session_files(self, job: Job, session_id: str) -> tuple[Path, Iterable[Path]]:
        """The session's chat files, from the project folder that was written last."""
        # A file's name holds only the start of the ID.
        named = _projects(job).glob(f"*/chats/session-*-{session_id[:8]}.jsonl")
        files = [file for file in named if Data.parse(_first_line(job, file))["sessionId"].text == session_id]
        if not (latest := newest(files)):
            return job.home, []
        chats = latest.parent
        return chats, [*(file for file in files if file.parent == chats), *(chats / session_id).rglob("*")]

    def session_folder(self, job: Job, session_id: str) -> Path:
        """The chats of the project folder that belongs to the working folder, or of a new one."""
        cwd = bytes(job.cwd.resolve())
        for marker in _projects(job).glob(f"*/{_MARKER}"):
            if _first_line(job, marker).strip() == cwd:
                return marker.parent / "chats"
        return _projects(job) / f"taskyard-{hashlib.sha256(cwd).hexdigest()[:16]}" / "chats"

    def register(self, job: Job, session_id: str) -> None:
        """Write the marker by which Gemini knows which working folder the project folder is for."""
        with create_owned(job, self.session_folder(job, session_id).with_name(_MARKER)) as marker:
            marker.write(bytes(job.cwd.resolve()))


def _projects(job: Job) -> Path:
    return tool_home(job, "GEMINI_CLI_HOME", "") / ".gemini" / "tmp"


def _first_line(job: Job, path: Path) -> bytes:
    with open_owned(job, path) as file:
        return file.readline(65536)
