"""`TASKYARD_HOME`: where `up` and `login` leave the address and tokens for other commands."""

import json
import os
import tempfile
from dataclasses import asdict, dataclass, fields
from pathlib import Path

import platformdirs

from taskyard.core.errors import FailedPrecondition


def home() -> Path:
    return (
        Path(os.environ.get("TASKYARD_HOME") or platformdirs.user_data_dir("taskyard"))
        .expanduser()
        .absolute()
    )


@dataclass
class Profile:
    """The content of `profile.json`. Flags and variables outrank it."""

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

    @classmethod
    def load(cls) -> "Profile":
        path = home() / "profile.json"
        try:
            stored = dict(json.loads(path.read_bytes()))
        except FileNotFoundError:
            return cls()
        except (OSError, ValueError, TypeError) as error:
            raise FailedPrecondition(f"Cannot read {path} ({error}); mend or delete it.") from error
        return cls(**{field.name: stored[field.name] for field in fields(cls) if field.name in stored})

    def save(self) -> None:
        home().mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=home(), delete=False) as file:  # made with mode 0600
            json.dump(asdict(self), file, indent=2)
            file.flush()
            os.fsync(file.fileno())
        Path(file.name).replace(home() / "profile.json")
