"""OpenClaw. It prints one document when it ends; until then, only its database shows what it does."""

import asyncio
import json
import os
import sqlite3
from collections.abc import Hashable, Iterator
from contextlib import closing, suppress
from pathlib import Path

import zstandard

from taskyard.rpc.concurrency import task_group
from taskyard.runtime_agent.providers import failures, mcp
from taskyard.runtime_agent.providers.base import Answer, Job, Result
from taskyard.runtime_agent.providers.child import LINE_BYTES
from taskyard.runtime_agent.providers.data import Data
from taskyard.runtime_agent.providers.ledger import Ledger
from taskyard.runtime_agent.providers.output import Output, SessionRefused
from taskyard.runtime_agent.providers.provider import VENDOR_KEYS
from taskyard.runtime_agent.providers.streaming import Invocation, Reader, StreamingProvider, option
from taskyard.runtime_agent.providers.tools.pi import usage_of
from taskyard.runtime_agent.providers.user_files import hand_over, site_of
from taskyard.v1.task_pb2 import FAILURE_CAUSE_NO_RESULT

# It refuses a second local run in the same HOME, even for another session.
_TURN = asyncio.Lock()
# SQLite lets any column hold any type.
_RECORDS = (
    "SELECT seq, CAST(event_json AS BLOB), CAST(event_zstd AS BLOB) FROM transcript_events "
    "WHERE session_id = ? AND seq > ? ORDER BY seq"
)


class OpenClawReader(Reader):
    """Reads the indented JSON document that OpenClaw prints at the end."""

    document: bytearray | None = None

    def line(self, line: str) -> None:
        """Collect the document's lines, from its opening brace to its closing one."""
        if line == "{":
            self.document = bytearray()
        if self.document is None or len(self.document) > LINE_BYTES:
            super().line(line)
            return
        self.document += line.encode()
        if line == "}":
            self.event(Data.parse(bytes(self.document)))
            self.document = None

    def event(self, event: Data) -> None:
        """Take the usage and the result from the whole document."""
        meta = event["meta"]
        text = "\n".join(payload["text"].text for payload in event["payloads"]).strip()
        if meta["agentMeta"]:
            self.out.settle(usage_of(meta["agentMeta"]["usage"]))
        if error := event["error"]["message"].text or meta["error"]["message"].text:
            self.out.result = failures.failure(error)
        elif meta["aborted"] or any(payload["isError"] for payload in event["payloads"]):
            self.out.result = failures.failure(text, FAILURE_CAUSE_NO_RESULT)
        elif meta["agentMeta"]:
            self.out.result = Answer(meta["finalAssistantVisibleText"].text or text)


class OpenClawLedger(Ledger):
    """Reads messages from OpenClaw's database. They have the form of Pi's, on which it is built."""

    def __init__(self, job: Job, out: Output) -> None:
        super().__init__(job, out)
        self._reached: dict[Path, int] = {}

    def read(self, session_id: str) -> Iterator[Data]:
        """The session's rows that were added since the last call."""
        for path in _state(self.job).glob("agents/*/agent/openclaw-agent.sqlite"):
            # SQLite opens files by name, so a link out of a sandbox can only be looked for beforehand.
            if self.job.confined and path.resolve() != path:
                continue
            with (
                suppress(sqlite3.Error),
                closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as db,
            ):
                rows = db.execute(_RECORDS, (session_id, self._reached.get(path, -1))).fetchall()
                for number, plain, packed in rows:
                    self._reached[path] = number
                    with suppress(zstandard.ZstdError):
                        yield Data.parse(
                            plain
                            or zstandard.ZstdDecompressor().stream_reader(packed or b"").read(LINE_BYTES)
                        )

    def key(self, record: Data) -> Hashable:
        """The ID of a record that holds a message."""
        return record["id"].text if record["message"] else None

    def take(self, record: Data) -> None:
        """Log one message, and count its tokens."""
        message = record["message"]
        if message["role"].text == "toolResult":
            self.out.tool_result(
                message["toolCallId"].text, message["content"].shown, bool(message["isError"])
            )
        elif message["role"].text == "assistant":
            self.out.model(message["model"].text)
            self.out.spend(usage_of(message["usage"]), self.key(record))
            for block in message["content"]:
                if block["type"].text == "toolCall":
                    self.out.tool_call(block["id"].text, block["name"].text, block["arguments"].shown)
                elif block["text"]:
                    self.out.text(block["text"].text)


class OpenClaw(StreamingProvider):
    """Runs `openclaw agent --local`, one task at a time."""

    name = "openclaw"
    executable = "openclaw"
    install = "run `npm install -g openclaw`"
    login_variables = ("OPENCLAW_CONFIG_PATH", "OPENCLAW_STATE_DIR", "OPENCLAW_INCLUDE_ROOTS", *VENDOR_KEYS)
    takes_mcp_servers = True
    takes_skills = True
    reader = OpenClawReader

    def ledger(self, job: Job, out: Output) -> OpenClawLedger:
        """Follow the session in OpenClaw's database."""
        return OpenClawLedger(job, out)

    async def converse(self, job: Job, out: Output) -> Result:
        """Wait until no other task runs OpenClaw, and then run it."""
        # Given an unknown ID, OpenClaw would silently start a new session.
        if job.session_id and not await asyncio.to_thread(any, self.ledger(job, out).read(job.session_id)):
            raise SessionRefused("the tool does not know it")
        turn = asyncio.Lock() if job.confined else _TURN  # each sandbox has a HOME of its own
        if turn.locked():
            out.notice("OpenClaw runs one task at a time. This one waits for its turn.")
            await out.flush()
        async with task_group() as group:
            waiting = group.create_task(_stay_active(out))
            async with turn:
                waiting.cancel()
                out.session(job.session_id or job.new_session_id)
                await out.flush()
                return await super().converse(job, out)

    def invocation(self, job: Job) -> Invocation:
        """Pass the prompt in a file, and the working folder in a settings file of our own."""
        arguments = [
            *("agent", "--local", "--json", "--timeout", "0"),
            *("--session-id", job.session_id or job.new_session_id),
            *("--message-file", hand_over(job, "prompt.md", job.prompt)),
            *option("--model", job.agent.model),
            *job.agent.extra_args,
        ]
        own = Path(job.env.get("OPENCLAW_CONFIG_PATH") or _state(job) / "openclaw.json")
        roots = filter(None, (str(own.resolve().parent), job.env.get("OPENCLAW_INCLUDE_ROOTS")))
        env = {
            "OPENCLAW_CONFIG_PATH": hand_over(job, "openclaw.json", _config(job, own)),
            "OPENCLAW_INCLUDE_ROOTS": os.pathsep.join(roots),
            "OPENCLAW_STATE_DIR": str(_state(job)),
        }
        return Invocation(arguments, "", env)


def _state(job: Job) -> Path:
    return site_of(job).tool_home("OPENCLAW_STATE_DIR", ".openclaw")


def _config(job: Job, own: Path) -> str:
    """Settings that include the user's own and add the working folder, for which there is no flag."""
    servers = {
        server.name: mcp.described(server) | ({} if server.command else {"transport": "streamable-http"})
        for server in job.agent.mcp_servers
    }
    included = {"$include": str(own)} if own.exists() else {}
    defaults = {"workspace": str(job.cwd), "skipBootstrap": True}
    skills = {"skills": {"load": {"extraDirs": [job.skills]}}} if job.skills else {}
    return json.dumps({**included, **skills, "agents": {"defaults": defaults}, "mcp": {"servers": servers}})


async def _stay_active(out: Output) -> None:
    """Keep a task that waits for its turn from being taken for a stalled one."""
    while True:
        out.host.note_activity()
        await asyncio.sleep(1)
