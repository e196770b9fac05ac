"""One repository of a forge, with all that a pass over it needs."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache

from taskyard.client import Client
from taskyard.connector.forges.interface import CodeHost, Server, Tracker
from taskyard.core.forges.voices import Voices
from taskyard.v1.forge_pb2 import Forge
from taskyard.v1.repository_pb2 import Repository


@dataclass(frozen=True)
class Site:
    """Both sides of one repository: the forge's and Taskyard's."""

    client: Client
    console_url: str
    forge: Forge
    server: Server
    own_login: str
    barred: Collection[str]
    repository: Repository
    path: str
    tracker: Tracker
    host: CodeHost

    @property
    def set_up_time(self) -> datetime:
        """When the repository was tied to the forge, as far as the records tell."""
        made = max(record.create_time.ToDatetime(UTC) for record in (self.forge, self.repository))
        return made.replace(microsecond=0)  # Forges count whole seconds.

    def voices(self, half: Tracker | CodeHost) -> Voices:
        """Who is who, for one pass. Rights are asked for anew in the next."""
        mention = self.forge.mention or self.own_login.removesuffix("[bot]")
        return Voices(self.own_login, mention, cache(half.may_write), self.barred)
