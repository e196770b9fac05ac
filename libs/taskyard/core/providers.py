"""The names of the providers that ship with Taskyard."""

CODING_TOOLS = (
    "antigravity",
    "claude",
    "codex",
    "copilot",
    "cursor",
    "gemini",
    "hermes",
    "kimi",
    "kiro",
    "openclaw",
    "opencode",
    "pi",
)

# These run whatever program the agent names in `command`.
GENERIC = ("acp", "command")
