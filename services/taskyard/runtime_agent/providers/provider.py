"""What every provider declares, whichever way it talks to its tool."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from taskyard.core import prompts
from taskyard.runtime_agent.providers.base import Host, Job, Result
from taskyard.runtime_agent.providers.ledger import Ledger
from taskyard.runtime_agent.providers.output import Output
from taskyard.v1.task_pb2 import TaskMessage

# These keys are passed to the tools that can use the models of many vendors.
VENDOR_KEYS = tuple(
    f"{vendor}_API_KEY"
    for vendor in (
        *("ANTHROPIC", "OPENAI", "AZURE_OPENAI", "GEMINI", "GOOGLE", "GOOGLE_GENERATIVE_AI", "OPENROUTER"),
        *("DEEPSEEK", "GROQ", "KIMI", "MISTRAL", "MOONSHOT", "XAI", "ZAI"),
    )
)
LOGIN_PAYS = "The subscription or account that it is signed in to pays; no API key is in the environment."


def key_pays(variable: str) -> str:
    """The sentence for a tool that prefers the key in this variable to its saved login."""
    return f"{variable} pays, even if a subscription is signed in; unset it to use the subscription."


class Provider(ABC):
    """One kind of coding tool. It holds no state, so all attempts share one instance."""

    name: ClassVar[str]
    # The program to look for on the PATH. It is empty for providers whose agents name their own.
    executable: ClassVar[str] = ""
    # How to get the tool: the end of a sentence that begins "To install it,".
    install: ClassVar[str] = ""
    # Patterns, as for `fnmatch`, of the runtime's variables that the tool needs for its login and set-up.
    login_variables: ClassVar[tuple[str, ...]] = ()
    takes_mcp_servers: ClassVar[bool] = False
    # Whether it has its tool load the skills in `job.skills`. If not, the prompt points to them.
    takes_skills: ClassVar[bool] = False
    # Where in the scratch folder its tool wants them.
    skills_folder: ClassVar[str] = "skills"
    # Whether it can add the agent's instructions to its system prompt. If not, they go before the prompt.
    takes_instructions: ClassVar[bool] = False
    # Whether its tool takes messages during its turn. If not, it is stopped and resumed for them.
    takes_messages: ClassVar[bool] = False
    runs_as_root: ClassVar[bool] = True
    # Whether a model reads the prompt, so that a word of explanation may be added to it.
    reads_prose: ClassVar[bool] = True

    def program(self, job: Job) -> list[str]:
        """The start of the command line: the agent's own command, or else the tool's executable."""
        return list(job.agent.command) or [self.executable]

    def can_steer(self, job: Job) -> bool:
        """Whether `converse` gives this job's messages to the tool during its turn.

        An agent's own command may be a script that relies on the plain way of passing a prompt.
        """
        return self.takes_messages and not job.agent.command

    def billing(self, env: Mapping[str, str]) -> str:
        """A sentence that says who pays for the tool's work in this environment. Empty if that is unknown."""
        return ""

    def ledger(self, job: Job, out: Output) -> Ledger | None:
        """The tool's own record of the session, if it tells what the tool's output does not."""
        return None

    @abstractmethod
    async def converse(self, job: Job, out: Output) -> Result:
        """Run the tool once on `job.prompt`, in the session `job.session_id` if there is one."""

    async def export_session(self, job: Job, host: Host, session_id: str, folder: Path) -> bool:
        """Copy one session into an empty folder, as plain files. False if there is none that can move."""
        return False

    async def import_session(self, job: Job, host: Host, session_id: str, folder: Path) -> bool:
        """Make an exported session resumable in this job's HOME and folder. False if it cannot be."""
        return False

    def messages_in(self, folder: Path, messages: Sequence[TaskMessage]) -> set[str]:
        """The IDs of those messages that an exported session holds. This runs on a thread."""
        tags = {prompts.message_tag(message).encode(): message.id for message in messages}
        found = set()
        for path in filter(Path.is_file, folder.rglob("*")):
            with path.open("rb") as file:
                for line in file:
                    found |= {tags[tag] for tag in tags if tag in line and self.is_conversation(line)}
        return found

    def is_conversation(self, line: bytes) -> bool:
        """Whether the model is shown this line of a session's file, unlike one that notes queued input."""
        return True
