"""Gemini CLI."""

from collections.abc import Hashable

from taskyard.runtime_agent.providers.acp import AcpProvider, Call
from taskyard.runtime_agent.providers.base import Job
from taskyard.runtime_agent.providers.data import Data
from taskyard.runtime_agent.providers.output import Output
from taskyard.runtime_agent.providers.sessions import FileLedger, SessionFiles
from taskyard.runtime_agent.providers.streaming import option
from taskyard.v1.common_pb2 import Usage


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
        # Its own tool for reading files, which alone can show the model a picture, keeps to named folders.
        attachments = ["--include-directories", str(job.attachments)] if job.attachments.is_dir() else []
        return ["--acp", "--yolo", "--skip-trust", *attachments, *option("--model", job.agent.model)]

    async def choose_model(self, call: Call, session: Data, session_id: str, model: str) -> Data:
        """Do nothing, because the model was given on the command line."""
        return Data()

    def ledger(self, job: Job, out: Output) -> GeminiLedger:
        """Follow the session's chat file."""
        return GeminiLedger(self, job, out)
