"""How a user would point each real tool at another model API, with a dummy key and no calls home."""

import json
import socket
from dataclasses import dataclass, field

KEY = "dummy-key-of-the-tests"
MODEL = "chosen-model"  # the agent's choice, where the tool's own default is "stub-model"


def has_network():
    """Whether this process could reach more than loopback, in which case no real tool may be run."""
    return any(name.startswith(("e", "w")) for _, name in socket.if_nameindex())


@dataclass
class Setup:
    model: str  # as the agent names it
    login: dict = field(default_factory=dict)  # the runtime's variables, which the provider must pass on
    env: dict = field(default_factory=dict)  # the agent's variables
    files: dict = field(default_factory=dict)  # under HOME
    extra_args: tuple = ()

    def write_files(self, home):
        for name, content in self.files.items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(content if isinstance(content, str) else json.dumps(content))


def claude(url):
    return Setup(
        "claude-sonnet-4-5",
        login={"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": KEY},
        env={"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "CLAUDE_CODE_MAX_RETRIES": "1"},
    )


def codex(url):
    config = f"""
        model = "stub-model"
        model_provider = "stub"
        check_for_update_on_startup = false
        analytics.enabled = false
        feedback.enabled = false
        features.plugins = false
        [model_providers.stub]
        name = "stub"
        base_url = "{url}/v1"
        env_key = "OPENAI_API_KEY"
        wire_api = "responses"
        stream_max_retries = 1
    """
    return Setup(MODEL, login={"OPENAI_API_KEY": KEY}, files={".codex/config.toml": config})


def copilot(url):
    login = {"COPILOT_PROVIDER_BASE_URL": f"{url}/v1", "COPILOT_PROVIDER_API_KEY": KEY}
    return Setup(MODEL, login=login | {"COPILOT_OFFLINE": "true", "COPILOT_MODEL": "stub-model"})


def gemini(url):
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    }
    login = {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": url}
    return Setup("gemini-2.5-pro", login=login, files={".gemini/settings.json": settings})


def hermes(url):
    model = {"provider": "custom", "default": "stub-model", "base_url": f"{url}/v1", "api_key": KEY}
    config = {
        "model": model | {"context_length": 128000},
        "security": {"allow_lazy_installs": False, "tirith_enabled": False},
        "model_catalog": {"enabled": False},
    }
    return Setup(f"custom:{MODEL}", files={".hermes/config.yaml": config})


def kimi(url):
    models = "".join(
        f'[models.{name}]\nprovider = "stub"\nmodel = "{name}"\nmax_context_size = 128000\n'
        for name in ("stub-model", MODEL)
    )
    config = f"""
        default_model = "stub-model"
        [providers.stub]
        type = "openai"
        base_url = "{url}/v1"
        api_key = "{KEY}"
        {models}
    """
    login = {"KIMI_CODE_NO_AUTO_UPDATE": "1", "KIMI_DISABLE_TELEMETRY": "1"}
    return Setup(MODEL, login=login, files={".kimi-code/config.toml": config})


def openclaw(url):
    models = [{"id": name, "name": name, "contextWindow": 128000} for name in ("stub-model", MODEL)]
    stub = {"baseUrl": f"{url}/v1", "apiKey": KEY, "api": "openai-completions", "models": models}
    config = {
        "update": {"checkOnStart": False},
        "telemetry": {"enabled": False},
        "plugins": {"enabled": False},  # Loading them takes a third of its time.
        "logging": {"file": "~/openclaw.log"},
        "models": {"catalogRefresh": {"enabled": False}, "providers": {"stub": stub}},
        "agents": {"defaults": {"model": {"primary": "stub/stub-model"}}},
    }
    # A sandbox has a fresh /tmp, and filling a cache there costs more than the cache would save.
    env = {"OPENCLAW_NO_AUTO_UPDATE": "1", "NODE_DISABLE_COMPILE_CACHE": "1"}
    return Setup(f"stub/{MODEL}", env=env, files={".openclaw/openclaw.json": config})


def opencode(url):
    stub = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": KEY},
        "models": {"stub-model": {}, MODEL: {}},
    }
    config = {"model": "stub/stub-model", "enabled_providers": ["stub"], "provider": {"stub": stub}}
    switches = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
    return Setup(
        f"stub/{MODEL}",
        login={f"OPENCODE_DISABLE_{name}": "1" for name in switches},
        env={"npm_config_offline": "true"},
        files={".config/opencode/opencode.json": config},
        extra_args=("--pure",),
    )


def pi(url):
    models = [{"id": "stub-model"}, {"id": MODEL}]
    stub = {"baseUrl": f"{url}/v1", "api": "openai-completions", "apiKey": KEY, "models": models}
    files = {".pi/agent/models.json": {"providers": {"stub": stub}}}
    return Setup(f"stub/{MODEL}", login={"PI_OFFLINE": "1", "PI_TELEMETRY": "0"}, files=files)


# The slowest comes first, so that no worker is left with it at the end.
SETUPS = {
    each.__name__: each for each in (openclaw, hermes, opencode, gemini, copilot, kimi, pi, codex, claude)
}
TAKE_MESSAGES = ("claude", "codex", "pi")  # during their turn
