"""`TASKYARD_HOME`: where `up` and `login` leave the address and tokens for other commands."""

import json
import os
import tempfile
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


@dataclass
class Profile:
    """The content of `profile.json`. Flags and variables take precedence over it."""

    server: str = ""
    token: str = ""
    workspace: str = ""
    runtime_token: str = ""
    service_token: str = ""
    console: str = ""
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

    def save(self) -> None:
        """Replace the saved profile atomically, in a file that only its owner can read."""
        home().mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=home(), delete=False) as file:  # Its mode is 0600.
            json.dump(asdict(self), file, indent=2)
            file.flush()
            os.fsync(file.fileno())
        Path(file.name).replace(home() / "profile.json")
