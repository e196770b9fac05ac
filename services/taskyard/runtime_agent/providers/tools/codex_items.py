"""What `codex exec` and `codex app-server` have in common: both tell of a turn as a series of items."""

from collections.abc import Mapping
from typing import ClassVar, NamedTuple

from taskyard.runtime_agent.providers.base import Job
from taskyard.runtime_agent.providers.data import Data
from taskyard.runtime_agent.providers.output import Output
from taskyard.runtime_agent.providers.streaming import Reader


class CallKind(NamedTuple):
    """A kind of item that is a tool call: its name in the log, and its fields for input and output."""

    name: str
    arguments: str
    output: str


class ItemReader(Reader):
    """Logs Codex's messages and tool calls."""

    call_kinds: ClassVar[Mapping[str, CallKind]]  # The keys are values of an item's `type`.

    def __init__(self, job: Job, out: Output) -> None:
        super().__init__(job, out)
        self.answer = ""
        self._running: set[str] = set()

    def log_message(self, item: Data) -> None:
        """Log a message of the agent's. The last one is its answer."""
        self.answer = item["text"].text
        self.out.text(self.answer)

    def log_call(self, item: Data, *, finished: bool) -> None:
        """Log a tool call when it is first seen, and its result when it has finished."""
        call_id, kind = item["id"].text, self.call_kinds[item["type"].text]
        if call_id not in self._running:
            self._running.add(call_id)
            self.out.tool_call(call_id, item["tool"].text or kind.name, item[kind.arguments].shown)
        if finished:
            self._running.remove(call_id)
            shown = item["error"].shown or item[kind.output].shown
            self.out.tool_result(call_id, shown, item["status"].text in ("failed", "declined"))
