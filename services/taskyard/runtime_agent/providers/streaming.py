"""The driver for tools that take a prompt, print one JSON event a line, and exit."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from taskyard.runtime_agent.providers import failures
from taskyard.runtime_agent.providers.base import Answer, Failure, Job, Result
from taskyard.runtime_agent.providers.child import Child, launch
from taskyard.runtime_agent.providers.data import Data
from taskyard.runtime_agent.providers.ledger import following
from taskyard.runtime_agent.providers.output import Output
from taskyard.runtime_agent.providers.provider import Provider


@dataclass(frozen=True)
class Invocation:
    """How to start a tool: its arguments, its standard input, and variables beyond those of the job."""

    arguments: list[str]
    stdin: str
    env: Mapping[str, str] = field(default_factory=dict)
    reader: "type[Reader] | None" = None  # If it is set, this replaces the provider's own.


class Reader(ABC):
    """Reads what one run prints. It sets `out.result` when the tool says how things went."""

    # Set by a reader that has seen the last event of a tool that may not exit by itself.
    done = False

    def __init__(self, job: Job, out: Output) -> None:
        self.job = job
        self.out = out

    def feed(self, child: Child, stdin: str) -> None:
        """Begin to write the tool's input, which by default is all there from the start."""
        child.alongside(child.write(stdin, last=True))

    def line(self, line: str) -> None:
        """Take in one line of output. One that is not a JSON object is logged as standard error."""
        if event := Data.parse(line):
            self.event(event)
        else:
            self.out.stderr(line)

    @abstractmethod
    def event(self, event: Data) -> None:
        """Take in one event, and ignore it if it is of an unknown kind."""

    def conclude(self, program: str, exit_code: int) -> Result:
        """The result of the run. Success needs both an event that says so and a clean exit."""
        result = self.out.result
        if isinstance(result, Failure) or (isinstance(result, Answer) and (self.done or not exit_code)):
            return result
        ending = failures.ending(program, exit_code, self.out.stderr_tail)
        return failures.failure(ending.message, ending.cause) if exit_code > 0 else ending


class StreamingProvider(Provider):
    """A tool that takes its prompt at the start and prints events until it exits."""

    reader: ClassVar[type[Reader]]

    @abstractmethod
    def invocation(self, job: Job) -> Invocation:
        """How to start the tool. The arguments include the agent's `extra_args`."""

    async def converse(self, job: Job, out: Output) -> Result:
        """Start the tool, and pass each line that it prints to its reader."""
        invocation = self.invocation(job)
        reader = (invocation.reader or self.reader)(job, out)
        argv = [*self.program(job), *invocation.arguments]
        async with following(self.ledger(job, out)), launch(argv, invocation.env, out) as child:
            reader.feed(child, invocation.stdin)
            async for line in child.lines():
                reader.line(line)
                await out.flush()
                if reader.done:
                    break
            exit_code = await (child.dismiss() if reader.done else child.wait())
        return reader.conclude(child.name, exit_code)


def option(flag: str, value: str) -> list[str]:
    """A flag with its value, or nothing if there is no value."""
    return [flag, value] if value else []
