"""What tools print, and the records that they keep, through the whole of `providers.run`.

Property: the run ends with an answer or a failure that has a message. All that it reports can be stored, and
all that it writes to a tool with which it has a dialogue is JSON.
"""

import asyncio
import json
import math
import sqlite3
import sys
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

import zstandard

from taskyard.core import limits, messages
from taskyard.runtime_agent import providers
from taskyard.runtime_agent.providers import acp, acp_connection
from taskyard.runtime_agent.providers.tools import codex_items, codex_server
from taskyard.v1.task_pb2 import TaskMessage
from tests.fuzz.mutations import as_json, damaged_bytes, damaged_tree, words_in
from tests.unit.providers.host import Host, make_job
from tests.unit.providers.samples import LEDGER_RECORDS, RUNS

# Where each tool keeps its record of the session `s`.
LEDGERS = {
    "codex": ".codex/sessions/2030/01/01/rollout-2030-01-01T00-00-00-s.jsonl",
    "copilot": ".copilot/session-state/s/events.jsonl",
    "gemini": ".gemini/tmp/project/chats/session-1-s.jsonl",
    "kimi": ".kimi-code/sessions/project/s/agents/main/wire.jsonl",
    "openclaw": ".openclaw/agents/main/agent/openclaw-agent.sqlite",
}
_ACP = [
    {"id": 0, "result": {"agentCapabilities": {"loadSession": True}}},
    {"id": 1, "result": {"sessionId": "s", "models": {"currentModelId": "m"}}},
    {
        "id": "ask",
        "method": "session/request_permission",
        "params": {"options": [{"kind": "allow_once", "optionId": "yes"}]},
    },
    *RUNS["acp"],
    {"id": 2, "result": {"stopReason": "end_turn", "usage": {"inputTokens": 9, "totalTokens": 9}}},
]
_CURSOR_CALL = {"type": "tool_call", "subtype": "started", "tool_call": {"lsToolCall": {"args": {}}}}
SAMPLES = {name: _ACP for name, each in providers.PROVIDERS.items() if isinstance(each, acp.AcpProvider)}
SAMPLES |= {name: events for name, events in RUNS.items() if name != "acp"}
SAMPLES["cursor"] = [_CURSOR_CALL, *RUNS["cursor"]]
SAMPLES["pi dialogue"] = [*RUNS["pi dialogue"], {"type": "response", "id": "at rest", "success": True}]

_COMPLAINTS = [
    "You've hit your weekly limit · resets Mon 12:00am (Europe/Oslo)",
    "Rate limit reached. Try again in 2 hours 5 minutes.",
    "Usage limit reached; try again at Feb 29th, 2030 4:05 PM.",
    "Prompt is too long · automatic compaction failed: API Error: 500",
]
_ERROR = {"code": -32000, "message": _COMPLAINTS[0], "data": {"message": _COMPLAINTS[1], "statusCode": 429}}
# Each tool takes one of these for its failure, and ignores the others.
_FAILURES = [
    {"id": 2, "error": _ERROR},
    {"type": "result", "is_error": True, "result": _COMPLAINTS[2], "errors": _COMPLAINTS},
    {"type": "turn.failed", "error": _ERROR},
    {"type": "error", "error": _ERROR, "text": _COMPLAINTS[3], "reset_seconds": 60},
    {"method": "turn/completed", "params": {"turn": {"status": "failed", "error": _ERROR}}},
    {"type": "message_end", "message": {"role": "assistant", "stopReason": "error", "errorMessage": "429"}},
    {"event": "result", "result": {"status": "ERROR", "error": _ERROR}},
]
_MESSAGE = TaskMessage(id="ab" * 16, text="Also do this.", state=messages.WAITING)
_TURNS_A_LINE = 6  # These turns of the event loop let a reply follow the request that it answers.


class Case(NamedTuple):
    name: str
    stdout: list[bytes]
    ledger: tuple = ()
    stderr: bytes = b""
    exit_code: int = 0
    resumes: bool = False


def _words(name):
    shared = [acp, acp_connection] if SAMPLES[name] is _ACP else []
    shared += [codex_items, codex_server] if name.startswith("codex") else []
    own = sys.modules[type(providers.PROVIDERS[name.split()[0]]).__module__]
    return [*words_in(own, *shared), *_COMPLAINTS, _MESSAGE.id]


_WORDS = {name: _words(name) for name in SAMPLES}


def make(chance):
    name = chance.choice(list(SAMPLES))
    events, words = list(SAMPLES[name]), _WORDS[name]
    if not chance.randrange(3):
        events.insert(chance.randint(0, len(events)), chance.choice(_FAILURES))
    events = damaged_tree(chance, events, words)
    indent = 2 if name == "openclaw" else None
    lines = [
        as_json(event, indent=indent) + b"\n" for event in (events if type(events) is list else [events])
    ]
    if not chance.randrange(4):
        lines = damaged_bytes(chance, b"".join(lines)).splitlines(keepends=True)
    record = LEDGER_RECORDS.get(name.split()[0])
    ledger = tuple(_row(chance, damaged_tree(chance, record, words)) for _ in range(3)) if record else ()
    stderr = damaged_bytes(chance, chance.choice(_COMPLAINTS).encode()) if not chance.randrange(4) else b""
    return Case(name, lines, ledger, stderr, chance.choice([0, 0, 0, 1, -9]), not chance.randrange(4))


def _row(chance, record):
    """A record as text and as compressed bytes. Either may be missing, and a database may hold any type."""
    line = as_json(record)
    packed = zstandard.compress(line)
    return chance.choice(
        [(line, None)] * 4
        + [(damaged_bytes(chance, line), None), (None, packed), (None, damaged_bytes(chance, packed))]
        + [(7, None), (None, "text"), (None, 0.5)]
    )


class _Output:
    def __init__(self, pieces):
        self._pieces = iter(pieces)
        self._pauses = iter(range(30 * _TURNS_A_LINE))

    async def read(self, _):
        for _ in zip(range(_TURNS_A_LINE), self._pauses, strict=False):
            await asyncio.sleep(0)
        return next(self._pieces, b"")


class _Tool:
    """Stands for a process that prints the case's lines, and for its standard input."""

    def __init__(self, case, written):
        self.stdin, self.stdout, self.stderr = self, _Output(case.stdout), _Output([case.stderr])
        self.write = written.append
        self._exit_code = case.exit_code

    async def wait(self):
        return self._exit_code

    async def stop(self):
        pass

    drain = stop

    def close(self):
        pass


class _Host(Host):
    def __init__(self, job, case):
        super().__init__(job)
        self.written = []
        self._case = case

    async def spawn(self, argv, env):
        if self._case.ledger:
            _write_ledger(self.job, self._case.ledger)
        if "dialogue" in self._case.name:
            self.job.mailbox.add(_MESSAGE)
        return _Tool(self._case, self.written)


def _write_ledger(job, rows):
    path = job.home / LEDGERS[job.agent.provider]
    path.parent.mkdir(parents=True, exist_ok=True)
    if job.agent.provider == "kimi":
        (path.parents[2] / "state.json").touch()
    if path.suffix == ".jsonl":
        lines = [line for line, _ in rows if isinstance(line, bytes)]
        path.write_bytes(b"\n".join([b'{"sessionId": "s"}', *lines, b""]))
        return
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("PRAGMA synchronous = OFF")
        database.execute(
            "CREATE TABLE IF NOT EXISTS transcript_events(session_id, seq, event_json, event_zstd)"
        )
        numbered = [(number, *row) for number, row in enumerate(rows)]
        database.executemany("INSERT INTO transcript_events VALUES ('s', ?, ?, ?)", numbered)


def check(case, folder):
    # Only a tool that is started under its own name is given a dialogue.
    command = [] if "dialogue" in case.name else ["tool"]
    job = make_job(folder, case.name.split()[0], session_id="s" * case.resumes, command=command)
    host = _Host(job := replace(job, new_session_id="s"), case)

    result = asyncio.run(asyncio.wait_for(providers.run(job, host), 60))

    is_answer = isinstance(result, providers.Answer)
    if is_answer:
        assert len(result.text.encode()) <= limits.OUTPUT_BYTES
    else:
        assert 0 < len(result.message.encode()) <= limits.FAILURE_MESSAGE_BYTES
    texts = [text for entry in host.entries for text in (entry.text, entry.tool_name, entry.tool_call_id)]
    assert b"\0" not in "".join([*texts, host.usage.model, *dict(host.sessions)]).encode()
    assert all(0 <= getattr(host.usage, name) < math.inf for name in providers.USAGE_COUNTERS)
    if "dialogue" in case.name or SAMPLES[case.name] is _ACP:
        for line in filter(None, host.written):
            json.loads(line, parse_constant=_refuse)
    return "answers" if is_answer else "failures"


def _refuse(constant):
    raise AssertionError(f"The tool was sent {constant}, which is not JSON.")
