"""What this layer announces."""

from dataclasses import dataclass

from taskyard.v1.agent_pb2 import Agent
from taskyard.v1.person_pb2 import Person
from taskyard.v1.price_pb2 import Price
from taskyard.v1.repository_pb2 import Repository
from taskyard.v1.workspace_pb2 import Workspace


@dataclass(frozen=True)
class AgentChanged:
    """An agent's settings were changed."""

    before: Agent
    agent: Agent


@dataclass(frozen=True)
class RepositoryChanged:
    """A repository's settings were changed."""

    before: Repository
    repository: Repository


@dataclass(frozen=True)
class AgentDeleted:
    """An agent is gone, so no new work can be given to it."""

    agent: Agent


@dataclass(frozen=True)
class WorkspaceDeleted:
    """A workspace is gone. Listeners remove what could still act for it; its other rows go to the trash."""

    workspace: Workspace


@dataclass(frozen=True)
class RunsStopped:
    """A workspace is paused, and its live runs are to stop too."""

    workspace: Workspace


@dataclass(frozen=True)
class PersonChanged:
    """A person's role, address or accounts were changed, or they were disabled or enabled."""

    before: Person
    person: Person


@dataclass(frozen=True)
class PriceSet:
    """A workspace has given a model a price of its own, or has changed it."""

    price: Price
