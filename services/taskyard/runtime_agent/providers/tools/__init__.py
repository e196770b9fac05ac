"""One module for each tool, with only what is particular to it."""

from taskyard.runtime_agent.providers.provider import Provider
from taskyard.runtime_agent.providers.tools.antigravity import Antigravity
from taskyard.runtime_agent.providers.tools.any_acp import AnyAcp
from taskyard.runtime_agent.providers.tools.claude import Claude
from taskyard.runtime_agent.providers.tools.codex import Codex
from taskyard.runtime_agent.providers.tools.command import Command
from taskyard.runtime_agent.providers.tools.copilot import Copilot
from taskyard.runtime_agent.providers.tools.cursor import Cursor
from taskyard.runtime_agent.providers.tools.gemini import Gemini
from taskyard.runtime_agent.providers.tools.hermes import Hermes
from taskyard.runtime_agent.providers.tools.kimi import Kimi
from taskyard.runtime_agent.providers.tools.kiro import Kiro
from taskyard.runtime_agent.providers.tools.openclaw import OpenClaw
from taskyard.runtime_agent.providers.tools.opencode import OpenCode
from taskyard.runtime_agent.providers.tools.pi import Pi

_KINDS: tuple[type[Provider], ...] = (
    Antigravity,
    Claude,
    Codex,
    Copilot,
    Cursor,
    Gemini,
    Hermes,
    Kimi,
    Kiro,
    OpenClaw,
    OpenCode,
    Pi,
    AnyAcp,
    Command,
)

PROVIDERS = {kind.name: kind() for kind in _KINDS}
