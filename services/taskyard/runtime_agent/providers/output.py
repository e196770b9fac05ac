"""Collects what a tool prints as log entries, a session and usage, in the same form for every tool."""

import asyncio
import re
from collections import deque
from collections.abc import Awaitable, Callable, Hashable
from copy import copy
from functools import partial
from typing import Any

from taskyard.core.limits import KIB, OUTPUT_BYTES
from taskyard.core.text import shorten
from taskyard.runtime_agent.providers.base import Host, Result
from taskyard.v1 import log_pb2 as log
from taskyard.v1.common_pb2 import Usage

_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_ANSWER_BYTES = OUTPUT_BYTES - 64  # with room to say that it was shortened
USAGE_COUNTERS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens", "cost_usd")


class SessionRefused(Exception):
    """The tool will not continue the session that it was given. The argument says why."""


class Output:
    """What one run of a tool has said and spent. Readers write to it, and `flush` tells the host."""

    def __init__(self, host: Host, resuming: str) -> None:
        self.host = host
        self.resuming = resuming
        self.session_id = ""
        self.result: Result | None = None
        # This is set once the model has begun to answer, which shows that the session holds the prompt.
        self.replied = asyncio.Event()
        self._model = ""
        self._counted: dict[str, Any] = dict.fromkeys(USAGE_COUNTERS, 0)
        self._stated = Usage()
        self._reported = Usage()
        self._requests: dict[Hashable, Usage] = {}
        self._news: deque[Callable[[], Awaitable[None]]] = deque()
        self._flushing = asyncio.Lock()
        self._said = bytearray()
        self._said_bytes = 0
        self._stderr: deque[str] = deque(maxlen=8)
        self._open_line = False
        self._thought = ""

    @property
    def usage(self) -> Usage:
        """What the run has spent: for each counter, the larger of our sum and the tool's own total."""
        counters = {name: max(self._counted[name], getattr(self._stated, name)) for name in USAGE_COUNTERS}
        return Usage(**counters, model=self._model if any(counters.values()) else "")

    @property
    def last_message(self) -> str:
        """What the agent has said since it last used a tool: the answer, where a tool marks none."""
        text = self._said.decode(errors="ignore").strip()
        if self._said_bytes > len(self._said):
            return f"{text} [shortened from {self._said_bytes:,} bytes]"
        return text

    @property
    def stderr_tail(self) -> str:
        """The last few lines of standard error."""
        return "\n".join(self._stderr)

    def session(self, session_id: str) -> None:
        """Record the session that the tool names.

        Raises SessionRefused if the tool began a new session instead of resuming, since that one would lack
        the task's context.
        """
        if session_id and self.resuming and not self.session_id and session_id != self.resuming:
            raise SessionRefused("the tool started another in its place")
        self.pin(session_id)

    def pin(self, session_id: str) -> None:
        """Record the session's ID, without checking that it is the one that was to be resumed."""
        session_id = session_id[:KIB]
        if session_id and session_id != self.session_id:
            self.session_id = session_id
            self._news.append(partial(self.host.pin_session, session_id, session_id == self.resuming))

    def text(self, text: str) -> None:
        """Log a whole message or line of the agent's."""
        self._remember(text + "\n")
        self._log(log.LogEntry(kind=log.LOG_KIND_TEXT, text=text))

    def delta(self, text: str) -> None:
        """Log a piece of a message that is still being written."""
        if not self._open_line:
            text = text.lstrip("\n")
        if text:
            self._remember(text)
            self._log(log.LogEntry(kind=log.LOG_KIND_TEXT, text=text, partial=True))

    def end_message(self) -> None:
        """Close a line of deltas, and write out a thought."""
        if self._open_line:
            self.text("")
        self._end_thought()

    def thinking(self, text: str) -> None:
        """Log reasoning. Pieces are joined first, so that they neither flood the log nor split a secret."""
        self._thought += text
        self.replied.set()
        if len(self._thought) > 64 * KIB:
            self._end_thought()

    def tool_call(self, call_id: str, name: str, arguments: str) -> None:
        """Log that the agent called one of its tools."""
        self._log_tool(
            log.LogEntry(kind=log.LOG_KIND_TOOL_CALL, tool_name=name[:KIB], text=arguments), call_id
        )

    def tool_result(self, call_id: str, output: str, is_error: bool) -> None:
        """Log what the call with this ID returned."""
        self._log_tool(log.LogEntry(kind=log.LOG_KIND_TOOL_RESULT, text=output, is_error=is_error), call_id)

    def stderr(self, line: str) -> None:
        """Log a line of standard error, a warning, or output that is not an event."""
        if (line := _COLOURS.sub("", line)).strip():
            self._stderr.append(shorten(line.strip(), 450))
            self._news.append(partial(self.host.log, log.LogEntry(kind=log.LOG_KIND_STDERR, text=line)))

    def notice(self, text: str) -> None:
        """Log a sentence of Taskyard's own."""
        self._news.append(partial(self.host.log, log.LogEntry(kind=log.LOG_KIND_NOTICE, text=text)))

    def model(self, name: str) -> None:
        """Record the model that the tool says it uses, by whose price the store estimates costs."""
        self._model = name[:KIB] or self._model

    def spend(self, usage: Usage, request: Hashable = None) -> None:
        """Add to the total. A later figure for the same `request` replaces the earlier one."""
        earlier = self._requests.get(request, Usage())
        for name in USAGE_COUNTERS:
            self._counted[name] += getattr(usage, name) - getattr(earlier, name)
        if request is not None:
            self._requests[request] = usage

    def settle(self, total: Usage) -> None:
        """Take the tool's own total for this run, where it is above what is counted along the way."""
        self._stated = total

    async def flush(self) -> None:
        """Pass to the host, in order, all that has been written since the last call."""
        async with self._flushing:
            while self._news:
                await self._news.popleft()()
            if (usage := self.usage) != self._reported:
                await self.host.report_usage(copy(usage))
                self._reported = usage

    def _remember(self, text: str) -> None:
        data = text.encode()
        self._said += data[: _ANSWER_BYTES - len(self._said)]
        self._said_bytes += len(data)

    def _end_thought(self) -> None:
        thought, self._thought = self._thought.strip(), ""
        if thought:
            self._news.append(partial(self.host.log, log.LogEntry(kind=log.LOG_KIND_THINKING, text=thought)))

    def _log_tool(self, entry: log.LogEntry, call_id: str) -> None:
        self.end_message()
        self._said, self._said_bytes = bytearray(), 0
        entry.tool_call_id = call_id[:KIB]
        self._log(entry)

    def _log(self, entry: log.LogEntry) -> None:
        self.replied.set()
        self._end_thought()
        self._open_line = entry.partial
        self._news.append(partial(self.host.log, entry))
