"""What passes between the runtime and a provider. `docs/adding-a-tool.md` walks through it."""

import asyncio
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Protocol, TypeAlias

from taskyard.runtime_agent.providers.mailbox import Mailbox
from taskyard.v1.agent_pb2 import Agent
from taskyard.v1.common_pb2 import Usage
from taskyard.v1.log_pb2 import LogEntry
from taskyard.v1.task_pb2 import FailureCause

Cause: TypeAlias = FailureCause.ValueType


@dataclass(frozen=True)
class Job:
    """One attempt, as its tool sees it."""

    agent: Agent
    cwd: Path
    home: Path  # the tool's HOME
    env: Mapping[str, str]  # all that `Host.spawn` gives the tool unasked
    scratch: Path  # an empty folder outside `cwd`, owned by the tool's user and removed afterwards
    prompt: str
    session_id: str = ""  # the session to resume, if any
    resume_prompt: str = ""
    skills: str = ""  # the folder that holds a folder for each of the agent's skills, if it has any
    confined: bool = False  # the tool runs in a sandbox, so a link in `home` or `scratch` may lead out of it
    # For tools that let their caller name a fresh session.
    new_session_id: str = field(default_factory=lambda: str(uuid.uuid4()))
    mailbox: Mailbox = field(default_factory=Mailbox)  # the messages that people send to steer the task

    @property
    def attachments(self) -> Path:
        """The folder for the files of the task's thread. It exists only if there are some."""
        return self.scratch / "attachments"


@dataclass(frozen=True)
class Answer:
    """What a tool that succeeded says at the end."""

    text: str


@dataclass(frozen=True)
class Failure:
    """Why a tool's run failed, and for a spent quota, when it ends if the tool said so."""

    cause: Cause
    message: str
    quota_reset_time: datetime | None = None


Result = Answer | Failure


class Process(Protocol):
    """A guarded program with all three streams piped."""

    @property
    def stdin(self) -> asyncio.StreamWriter:
        """The program's standard input."""

    @property
    def stdout(self) -> asyncio.StreamReader:
        """The program's standard output."""

    @property
    def stderr(self) -> asyncio.StreamReader:
        """The program's standard error."""

    async def wait(self) -> int:
        """Return the exit code, or minus the signal, without waiting for children that hold its pipes."""

    async def stop(self) -> None:
        """End the program and all that it started, and so close its output. Harmless to repeat."""


class Host(Protocol):
    """What the runtime does for a provider during one attempt."""

    async def spawn(self, argv: Sequence[str], env: Mapping[str, str]) -> Process:
        """Start a program in the job's folder, with `env` on top of the job's. OSError if it cannot start."""

    async def log(self, entry: LogEntry) -> None:
        """Add to the task's log. The host stamps the time, masks secrets and shortens long text."""

    async def pin_session(self, session_id: str, resumed: bool) -> None:
        """Store the session's ID, and log it. It changes when a refused session is replaced."""

    async def report_usage(self, usage: Usage) -> None:
        """Store what this run of the tool has spent so far, in all. The host fills in `run_time`."""

    def note_activity(self) -> None:
        """The tool shows signs of life, so it has not stalled."""
