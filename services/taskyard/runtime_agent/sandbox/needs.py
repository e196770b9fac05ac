"""What each coding tool needs in a sandbox: its files from the user's home, its hosts, and its API key.

Whatever is not listed here stays outside, such as the user's other conversations with the tool.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class ToolFolder:
    """One of a tool's folders, and the files in it that the sandbox gets. Names may be glob patterns."""

    variable: str  # moves the folder
    default: str  # where it is otherwise, under HOME
    settings: tuple[str, ...] = ()  # copied in at each start, and never copied back
    shared: tuple[str, ...] = ()  # folders whose entries are shown read-only
    logins: tuple[str, ...] = ()  # JSON files whose renewed tokens are copied back
    only_keys: tuple[str, ...] = ()  # if given, the settings are JSON and only these of their keys are copied


@dataclass(frozen=True)
class ApiKey:
    """How a tool takes an API key and the URL to send it to."""

    variables: tuple[str, ...]
    url_variable: str
    default_url: str = ""
    arguments: tuple[str, ...] = ()  # for a tool that takes the URL, `{url}`, on its command line


@dataclass(frozen=True)
class Needs:
    """All that one tool needs."""

    folders: tuple[ToolFolder, ...] = ()
    hosts: tuple[str, ...] = ()
    api_key: ApiKey | None = None
    file_variables: tuple[str, ...] = ()  # variables of the runtime that name a file which the tool reads


REGISTRIES = (
    *("pypi.org", "files.pythonhosted.org", "conda.anaconda.org", "repo.anaconda.com"),
    *("registry.npmjs.org", "registry.yarnpkg.com", "repo.yarnpkg.com", "nodejs.org", "jsr.io", "npm.jsr.io"),
    *("index.crates.io", "static.crates.io", "proxy.golang.org", "sum.golang.org"),
    *("repo.maven.apache.org", "repo1.maven.org", "plugins.gradle.org", "plugins-artifacts.gradle.org"),
    *("rubygems.org", "index.rubygems.org", "api.nuget.org", "repo.packagist.org", "repo.hex.pm", "pub.dev"),
)

_ANTHROPIC = ("api.anthropic.com", "platform.claude.com", "console.anthropic.com", "claude.ai")
_OPENAI = ("api.openai.com", "auth.openai.com", "chatgpt.com")
_GOOGLE = ("generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com", "oauth2.googleapis.com")
_COPILOT = ("*.githubcopilot.com", "api.github.com")
_KIMI = ("api.kimi.com", "auth.kimi.com", "api.kimi.ai", "auth.kimi.ai", "api.moonshot.ai", "api.moonshot.cn")
_ANY_VENDOR = (
    *(*_ANTHROPIC, *_OPENAI, *_GOOGLE, *_KIMI, "*.githubcopilot.com", "openrouter.ai", "models.dev"),
    *("api.deepseek.com", "api.groq.com", "api.mistral.ai", "api.x.ai", "api.z.ai"),
)

NEEDS = {
    "acp": Needs(),
    "command": Needs(),
    "antigravity": Needs(
        (ToolFolder("", ".gemini/antigravity-cli", settings=("settings.json",)),), hosts=_GOOGLE
    ),
    "claude": Needs(
        (
            ToolFolder(
                "CLAUDE_CONFIG_DIR",
                ".claude",
                settings=("settings.json", "CLAUDE.md"),
                shared=("agents", "commands", "hooks", "plugins", "rules", "skills"),
                logins=(".credentials.json",),
            ),
            # The rest of this file is about the user's other projects.
            ToolFolder(
                "CLAUDE_CONFIG_DIR",
                "",
                settings=(".claude.json",),
                only_keys=("oauthAccount", "primaryApiKey", "hasCompletedOnboarding", "userID"),
            ),
        ),
        hosts=_ANTHROPIC,
        api_key=ApiKey(
            ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"), "ANTHROPIC_BASE_URL", "https://api.anthropic.com"
        ),
    ),
    "codex": Needs(
        (
            ToolFolder(
                "CODEX_HOME",
                ".codex",
                settings=("*.toml", "AGENTS.md"),
                shared=("prompts", "rules", "skills"),
                logins=("auth.json",),
            ),
        ),
        hosts=_OPENAI,
        api_key=ApiKey(
            ("CODEX_API_KEY",),
            "OPENAI_BASE_URL",
            "https://api.openai.com/v1",
            arguments=("--config", 'openai_base_url="{url}"'),
        ),
    ),
    "copilot": Needs(
        (
            ToolFolder(
                "COPILOT_HOME",
                ".copilot",
                settings=("config.json", "settings.json", "mcp-config.json", "copilot-instructions.md"),
                shared=("agents", "skills"),
            ),
        ),
        hosts=_COPILOT,
        api_key=ApiKey(("COPILOT_PROVIDER_API_KEY",), "COPILOT_PROVIDER_BASE_URL"),
    ),
    "cursor": Needs(
        (
            ToolFolder("CURSOR_CONFIG_DIR", ".cursor", settings=("cli-config.json", "mcp.json")),
            ToolFolder("XDG_CONFIG_HOME", ".config", logins=("cursor/auth.json",)),
        ),
        hosts=("*.cursor.sh", "cursor.com"),
    ),
    "gemini": Needs(
        (
            ToolFolder(
                "GEMINI_CLI_HOME",
                "",
                settings=(
                    *(".gemini/settings.json", ".gemini/GEMINI.md", ".gemini/.env"),
                    *(".gemini/google_accounts.json", ".gemini/gemini-credentials.json"),
                ),
                shared=(".gemini/commands", ".gemini/extensions", ".gemini/skills"),
                logins=(".gemini/oauth_creds.json",),
            ),
        ),
        hosts=_GOOGLE,
        api_key=ApiKey(
            ("GEMINI_API_KEY",), "GOOGLE_GEMINI_BASE_URL", "https://generativelanguage.googleapis.com"
        ),
    ),
    "hermes": Needs(
        (
            ToolFolder(
                "HERMES_HOME",
                ".hermes",
                settings=("config.yaml", ".env", "SOUL.md"),
                shared=("hermes-agent", "plugins"),
                logins=("auth.json", ".anthropic_oauth.json"),
            ),
        ),
        hosts=(*_ANY_VENDOR, "*.nousresearch.com"),
    ),
    "kimi": Needs(
        (
            ToolFolder(
                "KIMI_CODE_HOME",
                ".kimi-code",
                settings=("config.toml", "mcp.json", "device_id", "AGENTS.md"),
                shared=("plugins", "skills"),
                logins=("credentials/*.json",),
            ),
        ),
        hosts=_KIMI,
        api_key=ApiKey(("KIMI_MODEL_API_KEY",), "KIMI_MODEL_BASE_URL"),
    ),
    "kiro": Needs(
        (ToolFolder("", ".kiro", settings=("settings/*.json",), shared=("agents", "steering")),),
        hosts=("*.kiro.dev", "q.us-east-1.amazonaws.com", "q.eu-central-1.amazonaws.com"),
    ),
    "openclaw": Needs(
        (
            ToolFolder(
                "OPENCLAW_STATE_DIR",
                ".openclaw",
                settings=("openclaw.json", ".env"),
                shared=("skills",),
                logins=("agents/*/agent/auth-profiles.json",),
            ),
        ),
        hosts=_ANY_VENDOR,
        file_variables=("OPENCLAW_CONFIG_PATH",),
    ),
    "opencode": Needs(
        (
            ToolFolder(
                "XDG_CONFIG_HOME",
                ".config",
                settings=("opencode/*.json", "opencode/*.jsonc", "opencode/AGENTS.md"),
                shared=("opencode/agents", "opencode/commands", "opencode/plugins", "opencode/skills"),
            ),
            ToolFolder("XDG_DATA_HOME", ".local/share", logins=("opencode/auth.json",)),
        ),
        hosts=(*_ANY_VENDOR, "opencode.ai"),
        file_variables=("OPENCODE_CONFIG",),
    ),
    "pi": Needs(
        (
            ToolFolder(
                "PI_CODING_AGENT_DIR",
                ".pi/agent",
                settings=("settings.json", "models.json", "AGENTS.md"),
                shared=("extensions", "prompts", "skills"),
                logins=("auth.json",),
            ),
        ),
        hosts=_ANY_VENDOR,
    ),
}
