"""`TASKYARD_HOME`: where `up` and `login` leave the address and tokens for other commands."""

import json
import os
import re
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import platformdirs

from taskyard.core.errors import FailedPrecondition


def home() -> Path:
    """The folder named by `TASKYARD_HOME`, or else the platform's usual one for an application's data."""
    return (
        Path(os.environ.get("TASKYARD_HOME") or platformdirs.user_data_dir("taskyard"))
        .expanduser()
        .absolute()
    )


def default_database_url() -> str:
    """The database that is used unless another is named."""
    return f"sqlite:///{home() / 'taskyard.db'}"


def connector_home() -> Path:
    """The folder in which a connector on this machine looks for secrets and allowed hosts."""
    return home() / "connector"


def _replicas(server: str) -> set[str]:
    return {address.strip().lower() for address in server.split(",")}


@dataclass
class Profile:
    """The content of `profile.json`. Flags and variables take precedence over it."""

    server: str = ""
    token: str = ""
    workspace: str = ""
    runtime_token: str = ""
    service_token: str = ""
    connector_token: str = ""
    console: str = ""
    public_server: str = ""  # Under `up --listen`, the address that other machines dial.
    tls_ca: str = ""
    tls_cert: str = ""
    tls_key: str = ""
    allow_plaintext: bool = False
    # Other servers' profiles, by address. A token is shown only once, so none is thrown away.
    others: dict[str, dict[str, Any]] = field(default_factory=dict)

    @classmethod
    def load(cls) -> "Profile":
        """Read the saved profile, or return an empty one if there is none."""
        path = home() / "profile.json"
        try:
            stored = dict(json.loads(path.read_bytes()))
        except FileNotFoundError:
            return cls()
        except (OSError, ValueError, TypeError) as error:
            raise FailedPrecondition(f"Cannot read {path} ({error}); mend or delete it.") from error
        return cls._of(stored)

    @classmethod
    def _of(cls, stored: dict[str, Any]) -> "Profile":
        return cls(**{each.name: stored[each.name] for each in fields(cls) if each.name in stored})

    def switched_to(self, server: str) -> "Profile":
        """The saved profile for `server`, or an empty one. The current profile moves into its `others`."""
        known = dict(self.others)
        if self.server:
            known[self.server] = asdict(replace(self, others={}))
        return replace(self._of(known.pop(server, {})), server=server, others=known)

    def matching(self, server: str) -> "Profile":
        """Like `switched_to`, but it also knows a saved server by some of its replicas, or as `localhost`.

        The result's `server` is the address to dial, and names no place that was not saved with its tokens.
        """
        exact = self.switched_to(server)
        if server == self.server or server in self.others:
            return exact
        wanted = _replicas(server)
        # `localhost` can also mean ::1, where another program may listen, so the saved spelling is dialled.
        numeric = {re.sub("^localhost:", "127.0.0.1:", replica) for replica in wanted}
        for known in filter(None, (self.server, *self.others)):
            if wanted <= _replicas(known):
                return replace(self.switched_to(known), server=server)
            if numeric <= _replicas(known):
                return replace(self.switched_to(known), server=",".join(sorted(numeric)))
        return exact

    def save(self) -> None:
        """Replace the saved profile atomically, in a file that only its owner can read."""
        import tempfile  # Every command loads this module, and few of them save.

        home().mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=home(), delete=False) as file:  # Its mode is 0600.
            json.dump(asdict(self), file, indent=2)
            file.flush()
            os.fsync(file.fileno())
        Path(file.name).replace(home() / "profile.json")
