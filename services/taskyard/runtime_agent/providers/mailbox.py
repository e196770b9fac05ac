"""The messages that people have sent to an attempt's agent, and how far each has got."""

import asyncio
from collections.abc import Callable, Container, Iterable

from taskyard.core import prompts
from taskyard.core.messages import DELIVERED, READ, WAITING
from taskyard.v1.task_pb2 import TaskMessage


class Mailbox:
    """Holds one attempt's messages, in order. Whoever gives one to the tool says how far it has got."""

    def __init__(self) -> None:
        self.on_progress: Callable[[TaskMessage], None] = lambda message: None
        self._messages: dict[str, TaskMessage] = {}
        self._taken: set[str] = set()  # The IDs of those that the tool's present run has been given.
        self._arrival = asyncio.Event()

    @property
    def messages(self) -> list[TaskMessage]:
        """All of them, oldest first."""
        return list(self._messages.values())

    @property
    def unread(self) -> list[TaskMessage]:
        """Those that are not part of the conversation yet."""
        return [message for message in self.messages if message.state != READ]

    def add(self, message: TaskMessage) -> None:
        """Take in a message, unless it is a repeat."""
        if message.id not in self._messages:
            self._messages[message.id] = TaskMessage()
            self._messages[message.id].CopyFrom(message)
            self._arrival.set()

    def compare_with_session(self, in_session: Container[str]) -> None:
        """Go by the IDs that the session holds. It may be older than our receipts, or newer."""
        self.mark_read(message for message in self.messages if message.id in in_session)
        for message in self.messages:
            if message.id not in in_session:
                message.state = WAITING

    def for_prompt(self, *, fresh_session: bool) -> list[TaskMessage]:
        """Begin a run of the tool, and return the messages that its prompt must carry."""
        if fresh_session:
            self.compare_with_session(())
        self._taken = {message.id for message in self.unread}
        return self.unread

    async def take(self) -> TaskMessage:
        """Wait for a message that the tool's present run has not been given, and return it."""
        while not (message := next((each for each in self.unread if each.id not in self._taken), None)):
            self._arrival.clear()
            await self._arrival.wait()
        self._taken.add(message.id)
        return message

    def named_in(self, text: str) -> list[TaskMessage]:
        """The unread messages that this text, such as a tool's echo of its input, contains."""
        return [message for message in self.unread if prompts.message_tag(message) in text]

    def mark_delivered(self, messages: Iterable[TaskMessage]) -> None:
        """The tool has accepted these, and will show them to the model."""
        for message in messages:
            if message.state == WAITING:
                message.state = DELIVERED
                self.on_progress(message)

    def mark_read(self, messages: Iterable[TaskMessage]) -> None:
        """These have become part of the conversation."""
        for message in messages:
            self.mark_delivered([message])
            if message.state != READ:
                message.state = READ
                self.on_progress(message)
