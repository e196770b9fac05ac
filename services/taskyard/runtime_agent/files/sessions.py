"""One session's files, as a part of a checkpoint."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class SessionFiles:
    """A folder that holds one exported session and nothing else."""

    provider: str
    session_id: str
    path: Path
