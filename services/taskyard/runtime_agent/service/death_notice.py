"""Tells the scheduler that a runtime's process has died, so that its tasks need not wait out the window.

The guard runs this module once the runtime and all its programs are gone, with a `Notice` on standard input.
It holds the tools' lock meanwhile, so no new runtime can have started anything in that data folder.
"""

import json
import sys
from dataclasses import asdict, dataclass, field
from pathlib import Path

import grpc

from taskyard.core.errors import TaskyardError
from taskyard.rpc.auth import call_metadata
from taskyard.rpc.channels import Endpoint
from taskyard.runtime_agent.reports.journal import Journal
from taskyard.runtime_agent.system.processes import LastCommand
from taskyard.v1.runtime_pb2 import ReportRuntimeDeathRequest
from taskyard.v1.runtime_pb2_grpc import RuntimeServiceStub

_PATIENCE_SECONDS = 2  # A runtime that is started again waits for this too.


@dataclass(frozen=True)
class Notice:
    """Whose death to report, and to whom."""

    scheduler: Endpoint
    token: str = field(repr=False)
    runtime_id: str
    instance_id: str
    journals: Path

    def as_command(self) -> LastCommand:
        """The command with which the guard sends it."""
        encoded = json.dumps(asdict(self), default=str).encode()
        return LastCommand([sys.executable, "-P", "-m", __spec__.name], encoded)

    @classmethod
    def decode(cls, encoded: bytes) -> "Notice":
        """Read what `as_command` wrote."""
        fields = json.loads(encoded)
        files = {name: Path(path) for name, path in fields["scheduler"].items() if path and "tls_" in name}
        scheduler = Endpoint(**fields["scheduler"] | files)
        return cls(**fields | {"scheduler": scheduler, "journals": Path(fields["journals"])})

    def send(self) -> None:
        """Report the death, unless a result waits on disk: a restart within the window would deliver that."""
        if any(journal.has_outcome() for journal in Journal.all_in(self.journals)):
            return
        request = ReportRuntimeDeathRequest(runtime_id=self.runtime_id, instance_id=self.instance_id)
        with self.scheduler.channel() as channel:
            report = RuntimeServiceStub(channel).ReportRuntimeDeath
            report(request, metadata=call_metadata(self.token), timeout=_PATIENCE_SECONDS)


if __name__ == "__main__":
    try:
        Notice.decode(sys.stdin.buffer.read()).send()
    except (grpc.RpcError, OSError, TaskyardError):
        sys.exit("runtime-agent: its death could not be reported, so its tasks wait for the offline window.")
