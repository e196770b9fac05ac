"""The runtime's flags and variables. Its timings come from the scheduler."""

import os
import socket
from datetime import timedelta
from pathlib import Path

from pydantic import Field, field_validator

from taskyard.core import limits, sandboxes
from taskyard.core.errors import InvalidArgument
from taskyard.core.hosts import Host
from taskyard.rpc.channels import DEFAULT_GRPC_PORT, Endpoint
from taskyard.rpc.home import Profile, home
from taskyard.rpc.machine_id import machine_id
from taskyard.rpc.settings import Period, ServiceSettings, Several, Size
from taskyard.runtime_agent.files import ssh
from taskyard.runtime_agent.machine.data_folder import IDENTITY_FILE
from taskyard.runtime_agent.sandbox import Consent


def _default_data_dir() -> Path:
    usual = home() / "runtime"
    if " " not in str(usual) or os.environ.get("TASKYARD_HOME") or (usual / IDENTITY_FILE).exists():
        return usual
    # On macOS the usual place is in "Application Support", and a space breaks builds such as node-gyp's.
    elsewhere = Path.home() / ".taskyard" / "runtime"
    return usual if " " in str(elsewhere) else elsewhere


class Settings(ServiceSettings):
    """Runs coding tools on this machine, for the scheduler that it dials."""

    server: str = Field(default="", description="The scheduler's HOST:PORT; else the profile's.")
    token: str = Field(
        default="", description="A runtime token; else the one saved for that server.", repr=False
    )
    name: str = Field(default_factory=socket.gethostname, description="Its name; else the machine's.")
    host: str = Field(
        default_factory=socket.gethostname, description="The machine whose paths it has; else this one."
    )
    machine_id: str = Field(
        default="", description="That machine's lasting ID; else this one's, unless --host names another."
    )
    data_dir: Path = Field(
        default_factory=_default_data_dir,
        description="Holds its ID, reports and work; else `runtime` in TASKYARD_HOME (macOS: ~/.taskyard).",
    )
    slots: int = Field(
        default=limits.DEFAULT_RUNTIME_SLOTS, ge=1, le=1000, description="How many tasks it runs at a time."
    )
    label: Several = Field(default=[], description="KEY=VALUE, for agents to ask for. Repeat it for more.")
    allow_secret: Several = Field(
        default=[],
        description="A variable that agents may be granted; as VAR@URL, only in that repository. Repeat it.",
    )
    ssh_dir: Path | None = Field(
        default=None, description="A folder with the `key` and `known_hosts` that its git uses over SSH."
    )
    run_as: str = Field(default="", description="Run tools as this user. It takes root.")
    require_sandbox: bool = Field(default=False, description="Confine every task, whatever its agent says.")
    allow_read: Several = Field(
        default=[], description="A path that sandboxed agents may ask to read. Repeat it."
    )
    allow_write: Several = Field(
        default=[], description="A path that sandboxed agents may ask to write. Repeat it."
    )
    allow_host: Several = Field(default=[], description="A host that every sandbox may reach. Repeat it.")
    sandbox_memory: Size = Field(default=0, ge=0, description="The most memory for a sandboxed task.")
    sandbox_processes: int = Field(
        default=4096, ge=0, description="The most processes and threads for a sandboxed task; 0 for no limit."
    )
    checkpoint_delay: Period = Field(
        default=timedelta(seconds=4), description="How soon a checkpoint follows a tool's call or output."
    )
    keep_files: Period = Field(
        default=timedelta(days=7), description="How long idle files that are saved elsewhere stay."
    )
    want_free_disk: Size = Field(
        default=2048 * limits.MIB, description="With fewer bytes free, such files go sooner."
    )
    min_free_disk: Size = Field(
        default=256 * limits.MIB, description="With fewer bytes free, it takes no task."
    )
    allow_sleep: bool = Field(
        default=False, description="Let the machine go to sleep when idle, even in mid-task."
    )
    print_id: bool = Field(
        default=False, description="Print its lasting ID, making one if need be, and exit."
    )
    check: bool = Field(default=False, description="Print its tools and its problems as JSON, and exit.")

    @field_validator("data_dir")
    @classmethod
    def _absolute(cls, path: Path) -> Path:
        return path.expanduser().resolve()

    @field_validator("ssh_dir")
    @classmethod
    def _has_key_and_hosts(cls, path: Path | None) -> Path | None:
        folder = path and path.expanduser().resolve()
        if folder and (fault := ssh.fault(folder)):
            raise ValueError(fault)
        return folder

    @field_validator("label")
    @classmethod
    def _pairs(cls, labels: list[str]) -> list[str]:
        seen: dict[str, str] = {}
        for label in labels:
            key, equals, value = label.partition("=")
            if not (key and equals):
                raise ValueError(f"{label!r} is not a label; write it as KEY=VALUE")
            if seen.setdefault(key, value) != value:
                raise ValueError(f"the label {key} has two values")
        return labels

    @field_validator("allow_secret")
    @classmethod
    def _grantable(cls, names: list[str]) -> list[str]:
        for name in names:
            if name.endswith("@"):
                raise ValueError(f"{name!r} names no repository; write it as VAR@URL")
            if "=" in name.partition("@")[0]:
                raise ValueError("give the variable's name alone, and set its value in the environment")
            if name.upper().startswith("TASKYARD_"):
                raise ValueError(f"{name} is one of Taskyard's own, which no tool may have")
        return names

    @field_validator("allow_read", "allow_write")
    @classmethod
    def _full_paths(cls, paths: list[str]) -> list[str]:
        for path in paths:
            if not sandboxes.is_full_path(path):
                raise ValueError(f"{path!r} must start with / or ~/, and have no `..`")
        return paths

    @field_validator("allow_host")
    @classmethod
    def _hosts(cls, hosts: list[str]) -> list[str]:
        return [str(Host.parse_allowed(host)) for host in hosts]

    @property
    def consent(self) -> Consent:
        """What sandboxes may have."""
        return Consent(
            required=self.require_sandbox,
            read=self.allow_read,
            write=self.allow_write,
            hosts=[Host.parse(host) for host in self.allow_host],
            memory=self.sandbox_memory,
            max_processes=self.sandbox_processes,
        )

    @property
    def private_files(self) -> list[Path]:
        """The runtime's own files, which no sandbox shows."""
        return [self.data_dir, home(), *filter(None, [_file(self.tls_key or ""), self.ssh_dir])]

    @property
    def labels(self) -> dict[str, str]:
        """The values of `--label`, by their keys."""
        return dict(label.split("=", 1) for label in self.label)

    @property
    def lasting_id(self) -> str:
        """The lasting ID of the machine whose paths this runtime has; empty if it is not known."""
        return self.machine_id or (machine_id() if self.host == socket.gethostname() else "")

    def scheduler_and_token(self, profile: Profile) -> tuple[Endpoint, str]:
        """Where to dial, and with which token. What the profile holds for one server serves no other."""
        token = self.token.strip()
        saved = profile
        if self.server:
            saved = profile.switched_to(self.server) if token else profile.matching(self.server)
        address = saved.server or f"127.0.0.1:{DEFAULT_GRPC_PORT}"
        if not (token := token or saved.runtime_token):
            raise InvalidArgument(
                f"A runtime needs a token for {address}; "
                "make one with `taskyard token create --kind runtime`, and pass --token."
            )
        endpoint = Endpoint(
            address,
            tls_ca=_file(self.tls_ca or saved.tls_ca),
            tls_cert=_file(self.tls_cert or saved.tls_cert),
            tls_key=_file(self.tls_key or saved.tls_key),
            allow_plaintext=self.allow_plaintext or saved.allow_plaintext,
        )
        return endpoint, token


def _file(path: Path | str) -> Path | None:
    return Path(path).absolute() if path else None
