"""What a tool gets in its environment: nothing that is not named here, or by its provider or agent."""

import contextlib
import os
import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from taskyard.core.hidden_settings import named_values
from taskyard.rpc.channels import Endpoint
from taskyard.runtime_agent.machine.secrets import Secrets
from taskyard.runtime_agent.providers import PROVIDERS, detect
from taskyard.runtime_agent.system.account import Account
from taskyard.v1.runtime_pb2 import PROVIDER_STATE_MISSING, ProviderInfo
from taskyard.v1.runtime_stream_pb2 import Assignment

_OF_THE_MACHINE = (
    *("PATH", "LANG", "LANGUAGE", "LC_*", "TZ", "DO_NOT_TRACK"),
    *(
        "HTTP_PROXY",
        "HTTPS_PROXY",
        "ALL_PROXY",
        "NO_PROXY",
        "http_proxy",
        "https_proxy",
        "all_proxy",
        "no_proxy",
    ),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
)
# A version manager's shim on the PATH needs these to find the program that it stands for. There is no
# pattern as wide as MISE_*, which would pass tokens too.
_OF_VERSION_MANAGERS = (
    *("ASDF_DIR", "ASDF_*_DIR", "ASDF_*_VERSION", "ASDF_CONFIG_FILE", "ASDF_*TOOL_VERSIONS_FILENAME"),
    *("MISE_*_DIR", "MISE_*_VERSION", "MISE_*CONFIG_FILE", "MISE_ENV", "MISE_TRUSTED_CONFIG_PATHS"),
    *("NVM_DIR", "NVM_BIN", "FNM_DIR", "FNM_MULTISHELL_PATH", "VOLTA_HOME", "N_PREFIX", "PROTO_HOME"),
    *(f"{manager}ENV_{name}" for manager in ("NOD", "PY", "RB", "GO", "J") for name in ("ROOT", "VERSION")),
    *("PNPM_HOME", "COREPACK_HOME", "BUN_INSTALL", "AQUA_ROOT_DIR", "AQUA_GLOBAL_CONFIG"),
    *("RUSTUP_HOME", "RUSTUP_TOOLCHAIN", "CARGO_HOME", "SDKMAN_DIR", "JAVA_HOME", "GOROOT", "DOTNET_ROOT"),
)
_OF_THE_USER = ("USER", "LOGNAME", "SHELL", "TMPDIR", "XDG_*_HOME")
_NAMES_A_SECRET = re.compile("KEY|TOKEN|SECRET|PASSWORD")
_SHORTEST_LOGIN_SECRET = 8  # A setting such as MAX_TOKENS=4096 must not be taken for a secret.


def _matching(variables: Mapping[str, str], patterns: Iterable[str]) -> dict[str, str]:
    return {name: variables[name] for pattern in patterns for name in variables if fnmatchcase(name, pattern)}


class Environment:
    """Chooses, from the runtime's own variables, those that tools get."""

    def __init__(self, account: Account, home: Path, allowed_secrets: Iterable[str]) -> None:
        self.home = home
        self._account = account
        self.secrets = Secrets(allowed_secrets)
        user = (
            {"USER": account.other.pw_name, "LOGNAME": account.other.pw_name}
            if account.other
            else _matching(os.environ, _OF_THE_USER)
        )
        self.base = {  # what every tool gets
            "PATH": os.defpath,
            **_matching(os.environ, (*_OF_THE_MACHINE, *_OF_VERSION_MANAGERS)),
            **user,
            "HOME": str(home),
        }

    async def detect_tools(self) -> list[ProviderInfo]:
        """Find out which tools can run with these variables."""
        tools = await detect(self.base, self._account)
        for tool in tools:
            if tool.state != PROVIDER_STATE_MISSING:
                tool.billing = PROVIDERS[tool.name].billing(self._login(tool.name))
        return tools

    def path_stamps(self) -> list[int]:
        """The modification times of the PATH's folders, which change when a program is added or removed."""
        stamps = []
        for folder in os.get_exec_path(self.base):
            with contextlib.suppress(OSError):
                stamps.append(Path(folder).stat().st_mtime_ns)
        return stamps

    def of(self, assignment: Assignment, scheduler: Endpoint, programs: Path) -> dict[str, str]:
        """The variables for this attempt. `programs` is the folder with the `taskyard` command."""
        agent = assignment.agent
        granted = self.secrets.granted(assignment)
        chosen = {**self.base, **self._login(agent.provider), **agent.env, **granted}
        ours = {
            "PATH": f"{programs}{os.pathsep}{chosen['PATH']}",
            "TASKYARD_SERVER": scheduler.address,
            "TASKYARD_TOKEN": assignment.token,
            "TASKYARD_TASK_ID": assignment.attempt.task_id,
            "TASKYARD_ATTEMPT": assignment.attempt.number,
            "TASKYARD_ISSUE": assignment.issue_id,
            "TASKYARD_CHAT": assignment.chat_id,
            "TASKYARD_TLS_CA": scheduler.tls_ca,
            "TASKYARD_TLS_CERT": scheduler.tls_cert,
            "TASKYARD_TLS_KEY": scheduler.tls_key,
            "TASKYARD_ALLOW_PLAINTEXT": scheduler.allow_plaintext and "true",
        }
        return chosen | {name: str(value) for name, value in ours.items() if value}

    def to_mask(self, assignment: Assignment) -> list[str]:
        """The values to hide in logs, with the secrets not granted, which a tool might find in a file."""
        named = [*self._login(assignment.agent.provider).items(), *named_values(assignment.agent)]
        logins = [
            value
            for name, value in named
            if _NAMES_A_SECRET.search(name.upper()) and len(value) >= _SHORTEST_LOGIN_SECRET
        ]
        return [assignment.token, *self.secrets.allowed.values(), *logins]

    @staticmethod
    def _login(provider: str) -> dict[str, str]:
        return _matching(os.environ, PROVIDERS[provider].login_variables)
