"""All the files of one runtime."""

import pwd
from datetime import timedelta
from pathlib import Path

import grpc

from taskyard.runtime_agent.files.folder import Folder
from taskyard.v1.runtime_stream_pb2 import Assignment


class Workshop:
    def __init__(
        self,
        root: Path,
        runtime_id: str,
        channel: "grpc.aio.Channel",
        token: str,
        run_as: pwd.struct_passwd | None = None,
    ) -> None:
        """`root` is a folder of its own, which `run_as` must be able to reach. `channel` is the scheduler."""

    async def open(self, assignment: Assignment) -> Folder:
        """Make the line's folder ready for the tool. Safe to cancel."""
        raise NotImplementedError

    async def reopen(self, assignment: Assignment) -> Folder | None:
        """After a restart, the folder as the attempt left it, to pack; None if it was never ready."""
        raise NotImplementedError

    async def upload(self, checkpoint_id: str) -> None:
        """Store a packed checkpoint, also after a restart. Waits out outages; a refusal raises NotSaved."""
        raise NotImplementedError

    async def fault(self, min_free_bytes: int) -> str:
        """Why the disk cannot take work; empty if it can."""
        raise NotImplementedError

    async def clean(self, max_age: timedelta, want_free_bytes: int) -> list[str]:
        """Remove what is idle and saved elsewhere, if old or if room is short. Says what went and stayed."""
        raise NotImplementedError
