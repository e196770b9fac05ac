"""What a new installation starts with. Running it again changes nothing."""

from taskyard.core import access
from taskyard.task_store.access.callers import DEFAULT_WORKSPACE, digest, workspace_named
from taskyard.task_store.access.tables import CREDENTIALS, WORKSPACES
from taskyard.task_store.access.tokens import store_token
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.settings import StoreSettings
from taskyard.v1.token_pb2 import Token
from taskyard.v1.workspace_pb2 import Workspace


def first_start(tx: Tx, settings: StoreSettings) -> None:
    """Create the workspace `default` and the tokens that the settings name, unless they exist."""
    workspace = workspace_named(tx, DEFAULT_WORKSPACE) or tx[WORKSPACES].add(
        Workspace(name=DEFAULT_WORKSPACE)
    )
    for kind, secret in (
        (access.OPERATOR, settings.operator_token),
        (access.MEMBER, settings.member_token),
        (access.RUNTIME, settings.runtime_token),
    ):
        if secret and not tx[CREDENTIALS].get(
            digest(secret)
        ):  # A revoked token is known, so it stays revoked.
            store_token(tx, workspace.id, Token(kind=kind), secret)
