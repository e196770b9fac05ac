"""A task's log, as people like to read it."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import groupby

from taskyard.cli import terminal, views
from taskyard.client import Client
from taskyard.client.client import FINISHED
from taskyard.core import standings
from taskyard.core.errors import Unavailable
from taskyard.core.text import headline
from taskyard.v1 import log_pb2, task_pb2
from taskyard.v1.log_pb2 import LogEntry
from taskyard.v1.task_pb2 import GetTaskRequest, Task

Piece = tuple[str, str]

_RESULT_LINES = 3
_MAIN_INPUTS = ("command", "cmd", "file_path", "filePath", "path", "pattern", "query", "url", "description")


def _main_input(arguments: str) -> str:
    """The one argument that tells what a tool call is about."""
    with suppress(ValueError, RecursionError):
        if isinstance(named := json.loads(arguments), dict):
            arguments = next((str(named[key]) for key in _MAIN_INPUTS if named.get(key)), arguments)
    return headline(arguments, 160)


def _excerpt(output: str) -> list[str]:
    lines = output.strip("\n").splitlines()
    shown = [line[:200] for line in lines[:_RESULT_LINES]]
    return shown + [f"… {views.count(len(lines) - len(shown), 'more line')}"] * (len(lines) > len(shown))


class Transcript:
    """Prints one task's log.

    With a `label`, it prints only whole lines, each with that label, so that several can share the terminal.
    `full` adds the model's reasoning and all of each tool call. `quiet` leaves out the first heading.
    """

    def __init__(
        self,
        client: Client,
        task: Task,
        *,
        label: Piece | None = None,
        full: bool = False,
        quiet: bool = False,
    ) -> None:
        self._client, self._task = client, task
        self._label = [label] if label else []
        self._full, self._quiet = full, quiet
        self._attempt = 0
        self._remarks: set[object] = set()
        self._said: list[str] = []
        self._open_line: str | None = None

    def follow(
        self, timeout: float | None = None, cursor: str = "", leave: Callable[[], bool] = lambda: False
    ) -> Task:
        """Print the log as it grows, and return the task: finished, or queued if `leave` says so then."""
        for batch in self._client.watch_task(self._task.id, cursor=cursor, timeout=timeout):
            self.show(batch.entries)
            if batch.status == task_pb2.TASK_STATUS_QUEUED:
                if leave():
                    self.end_line()
                    self._refresh()
                    return self._task
                terminal.stream(self._waiting())
            elif batch.status not in FINISHED:
                # A quiet stream sends an empty batch now and then, which is the time to ask why it is quiet.
                if not batch.entries:
                    self._refresh()
                terminal.stream(self._stalled())
        self._task = self._client.wait_for_task(self._task.id)
        terminal.stream(self._answer(self._task.output, ""))
        self.end_line()
        return self._task

    def show(self, entries: Iterable[LogEntry]) -> None:
        """Print the entries. Those of an attempt before the one being shown are only mentioned."""
        for number, group in groupby(entries, lambda entry: entry.attempt):
            if number < self._attempt:
                terminal.stream(self._mention_late_lines(number))
                continue
            pieces = list(self._begin(number)) if number > self._attempt else []
            terminal.stream(pieces + [piece for entry in group for piece in self._entry(entry)])

    def end_line(self) -> None:
        """End the line that streamed text has left open, if there is one."""
        terminal.stream(self._end_line())

    def _refresh(self) -> None:
        # The task is needed only for headings, so an outage here must not end the log.
        with suppress(Unavailable):
            self._task = self._client.tasks.GetTask(GetTaskRequest(task=self._task.id)).task

    def _waiting(self) -> Iterator[Piece]:
        self._refresh()
        yield from self._setbacks(len(self._task.attempts))
        if self._task.wait_reason != task_pb2.WAIT_REASON_NEXT_IN_LINE and self._task.wait_message:
            yield from self._once(self._task.wait_message, f"Waiting: {self._task.wait_message}", "yellow")

    def _stalled(self) -> Iterator[Piece]:
        """Say so if a task that has begun now needs a person, as when its runtime is offline."""
        found = self._task.standing
        if self._task.status != task_pb2.TASK_STATUS_QUEUED and found.next_actor == standings.PERSON:
            yield from self._once((found.message, found.since_time.seconds), found.message, "yellow")

    def _begin(self, number: int) -> Iterator[Piece]:
        self._refresh()
        self._attempt, self._said = number, []
        yield from self._setbacks(number - 1)
        if number > 1 or not self._quiet:
            place = "".join(
                f" on {attempt.runtime_name}" + (attempt.fallback and f", by {attempt.fallback}")
                for attempt in self._task.attempts[number - 1 : number]
            )
            yield from self._lines((f"── {self._task.agent}, attempt {number}{place}", "dim"))

    def _mention_late_lines(self, number: int) -> Iterator[Piece]:
        command = f"taskyard task logs {views.short(self._task.id)}"
        sentence = f"Attempt {number} sent more lines after it had ended; `{command}` shows them."
        return self._once(("late", number), sentence, "dim")

    def _setbacks(self, count: int) -> Iterator[Piece]:
        for attempt in self._task.attempts[:count]:
            if attempt.failure_message:
                cause = views.cell(attempt, "failure_reason") or views.cell(attempt, "status")
                sentence = f"Attempt {attempt.number} ended ({cause}): {attempt.failure_message}"
                yield from self._once(attempt.number, sentence, "yellow")

    def _once(self, key: object, sentence: str, style: str) -> Iterator[Piece]:
        if key not in self._remarks:
            self._remarks.add(key)
            yield from self._lines((sentence, style))

    def _entry(self, entry: LogEntry) -> Iterator[Piece]:
        match entry.kind:
            case log_pb2.LOG_KIND_TEXT:
                yield from self._text(entry)
            case log_pb2.LOG_KIND_TOOL_CALL:
                about = entry.text if self._full else _main_input(entry.text)
                yield from self._lines((f" {about}", ""), lead=(f"▸ {entry.tool_name}", "bold cyan"))
            case log_pb2.LOG_KIND_TOOL_RESULT:
                for line in entry.text.splitlines() if self._full else _excerpt(entry.text):
                    yield from self._lines((f"  │ {line}", "red" if entry.is_error else "dim"))
            case log_pb2.LOG_KIND_RESULT:
                yield from self._answer(entry.text, "red" if entry.is_error else "")
            case log_pb2.LOG_KIND_NOTICE:
                yield from self._lines((f"• {entry.text}", "red" if entry.is_error else "yellow"))
            case log_pb2.LOG_KIND_SESSION if not self._quiet:
                yield from self._lines((f"• Session {entry.text}", "dim"))
            case log_pb2.LOG_KIND_THINKING if self._full:
                yield from self._lines((entry.text, "dim italic"))
            case log_pb2.LOG_KIND_STDERR:
                yield from self._lines((entry.text, "dim"))

    def _answer(self, answer: str, style: str) -> Iterator[Piece]:
        """The task's answer, unless the tool has said it already, as most do."""
        if answer.strip() not in "".join(self._said):
            self._said.append(answer)
            yield from self._lines((answer.strip("\n"), style))

    def _text(self, entry: LogEntry) -> Iterator[Piece]:
        words = entry.text if entry.partial else f"{entry.text}\n"
        self._said.append(words)
        *whole, rest = ((self._open_line or "") + words).split("\n")
        self._open_line = rest or None
        if not self._label:
            yield words, ""
            return
        for line in whole:
            yield from [*self._label, (f"{line}\n", "")]

    def _end_line(self) -> Iterator[Piece]:
        if self._open_line is not None:
            yield from [*self._label, (self._open_line * bool(self._label) + "\n", "")]
        self._open_line = None

    def _lines(self, piece: Piece, lead: Piece = ("", "")) -> Iterator[Piece]:
        yield from self._end_line()
        for number, line in enumerate(piece[0].split("\n")):
            yield from [*self._label, *[lead] * (number == 0), (line, piece[1]), ("\n", "")]


def outcome(task: Task) -> None:
    """Print how a finished task went, in one line."""
    cause = ", ".join(
        str(word) for name in ("failure_reason", "failure_cause") if (word := views.cell(task, name))
    )
    details = cause or views.spending(task.usage)
    ending = f": {task.failure_message}" if task.failure_message else "."
    terminal.say(
        f"Task {views.short(task.id)} ", views.cell(task, "status"), details and f" ({details})", ending
    )
