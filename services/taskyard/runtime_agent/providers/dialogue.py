"""The driver for tools that read one JSON message a line while they work, and so can be steered."""

import asyncio
import json
from abc import abstractmethod

from taskyard.core import prompts
from taskyard.runtime_agent.providers.base import Job
from taskyard.runtime_agent.providers.child import Child
from taskyard.runtime_agent.providers.output import Output
from taskyard.runtime_agent.providers.streaming import Reader


class Dialogue(Reader):
    """A reader that also writes to its tool. It notes in the mailbox how far each message has got."""

    def __init__(self, job: Job, out: Output) -> None:
        super().__init__(job, out)
        self.under_way = asyncio.Event()  # Set this once the tool's turn has begun, and it takes messages.
        self._lines: asyncio.Queue[str] = asyncio.Queue()
        self._has_hung_up = False

    @abstractmethod
    def begin(self, prompt: str) -> None:
        """Send what starts the turn."""

    @abstractmethod
    def steer(self, message_id: str, text: str) -> None:
        """Send a message into the turn."""

    def send(self, **message: object) -> None:
        """Write one JSON object to the tool."""
        self._lines.put_nowait(json.dumps(message) + "\n")

    def hang_up(self) -> None:
        """Close the tool's input. A message that comes later is for the session's next turn."""
        self._has_hung_up = True
        self._lines.put_nowait("")

    def note_accepted(self, message_id: str) -> None:
        """The tool says that it has queued the message with this ID. Any other ID is ignored."""
        self.job.mailbox.mark_delivered(each for each in self.job.mailbox.unread if each.id == message_id)

    def note_echo(self, text: str) -> None:
        """The tool says that this input has become part of the conversation."""
        self.job.mailbox.mark_read(self.job.mailbox.named_in(text))

    def feed(self, child: Child, stdin: str) -> None:
        """Begin the turn, and write the prompt and the messages for as long as the tool runs."""
        self.begin(stdin)
        child.alongside(self._write(child))
        child.alongside(self._pass_messages_on())

    async def _write(self, child: Child) -> None:
        while line := await self._lines.get():
            await child.write(line)
        await child.write("", last=True)

    async def _pass_messages_on(self) -> None:
        await self.under_way.wait()
        while (message := await self.job.mailbox.take()) and not self._has_hung_up:
            self.steer(message.id, prompts.with_messages("", [message]))
