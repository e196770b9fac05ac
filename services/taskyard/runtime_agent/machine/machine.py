"""What all the attempts of one runtime share."""

import asyncio
from dataclasses import dataclass, field
from datetime import timedelta

from google.protobuf.duration_pb2 import Duration

from taskyard.rpc.channels import Endpoint
from taskyard.runtime_agent.files import WorkFolders
from taskyard.runtime_agent.machine.data_folder import DataFolder
from taskyard.runtime_agent.machine.environment import Environment
from taskyard.runtime_agent.sandbox import Confiner
from taskyard.runtime_agent.system.account import Account
from taskyard.runtime_agent.system.processes import GuardClient
from taskyard.runtime_agent.system.storage import disk_fault
from taskyard.v1.runtime_stream_pb2 import Welcome


@dataclass(frozen=True)
class Machine:
    """The parts of a runtime that outlive any one attempt."""

    scheduler: Endpoint
    token: str = field(repr=False)
    account: Account
    data: DataFolder
    environment: Environment
    guard: GuardClient
    work_folders: WorkFolders
    confiner: Confiner
    checkpoint_delay: timedelta
    # The scheduler's timings and limits, as of the latest stream.
    terms: Welcome = field(default_factory=lambda: Welcome(heartbeat_interval=Duration(seconds=1)))

    @property
    def heartbeat_seconds(self) -> float:
        """The time between heartbeats that the scheduler asks for."""
        return self.terms.heartbeat_interval.ToTimedelta().total_seconds()

    async def fault(self, min_free_bytes: int) -> str:
        """Why the machine cannot take work; empty if it can."""
        fault = await asyncio.to_thread(
            lambda: disk_fault(self.data.path, min_free_bytes) or self.data.mend()
        )
        return fault or await self.work_folders.fault(min_free_bytes)
