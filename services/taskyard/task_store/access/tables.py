"""The tables of workspaces, tokens, agents and repositories."""

from taskyard.internal.v1.records_pb2 import Credential
from taskyard.task_store.db.kinds import Kind, folded, name_column
from taskyard.task_store.db.schema import Key, named_table, record_table
from taskyard.v1 import event_pb2
from taskyard.v1.agent_pb2 import Agent
from taskyard.v1.repository_pb2 import Repository
from taskyard.v1.workspace_pb2 import Workspace

WORKSPACES = Kind(
    "workspace", named_table("workspaces"), Workspace, name_column, event_pb2.RECORD_KIND_WORKSPACE
)

CREDENTIALS = Kind(
    "token",
    record_table("credentials", token_id=Key, name=Key),
    Credential,
    lambda credential: {"token_id": credential.token.id, "name": folded(credential.token.name)},
)

AGENTS = Kind("agent", named_table("agents"), Agent, name_column, event_pb2.RECORD_KIND_AGENT)

REPOSITORIES = Kind(
    "repository",
    named_table("repositories", url=Key),
    Repository,
    lambda repository: {**name_column(repository), "url": repository.url},
    event_pb2.RECORD_KIND_REPOSITORY,
)
