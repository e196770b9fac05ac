"""What a new installation starts with. Running it again changes nothing."""

from taskyard.core import access, people
from taskyard.task_store.access.callers import DEFAULT_WORKSPACE, digest, workspace_named
from taskyard.task_store.access.tables import CREDENTIALS, PEOPLE, WORKSPACES
from taskyard.task_store.access.tokens import store_token
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.settings import StoreSettings
from taskyard.v1.person_pb2 import ROLE_ADMIN, Person
from taskyard.v1.token_pb2 import Token
from taskyard.v1.workspace_pb2 import Workspace


def first_start(tx: Tx, settings: StoreSettings) -> None:
    """Create the workspace `default`, and the tokens and the person that the settings name."""
    workspace = workspace_named(tx, DEFAULT_WORKSPACE) or tx[WORKSPACES].add(
        Workspace(name=DEFAULT_WORKSPACE)
    )
    for token, workspace_id, secret in (
        (Token(kind=access.OPERATOR), "", settings.operator_token),
        (Token(kind=access.MEMBER), workspace.id, settings.member_token),
        (Token(kind=access.RUNTIME), workspace.id, settings.runtime_token),
        (Token(kind=access.INTEGRATION, name="connector"), "", settings.connector_token),
        (Token(kind=access.SIGN_IN), workspace.id, settings.sign_in_token),
    ):
        # A revoked token is still known, so it stays revoked.
        if secret and not tx[CREDENTIALS].get(digest(secret)):
            store_token(tx, workspace_id, token, digest(secret))
    if settings.first_person and settings.operator_token:
        _give_to_first_person(tx, workspace, settings)


def _give_to_first_person(tx: Tx, workspace: Workspace, settings: StoreSettings) -> None:
    name, credential = (
        people.name_from(settings.first_person),
        tx[CREDENTIALS][digest(settings.operator_token)],
    )
    person = tx[PEOPLE].first("created", workspace_id=workspace.id) or tx[PEOPLE].add(
        Person(workspace_id=workspace.id, name=name, role=ROLE_ADMIN)
    )
    # Leaving the token nobody's is the way back in for a first person who has been disabled.
    if person.name == name and not person.disabled and not credential.token.person:
        credential.token.person = name
        tx[CREDENTIALS].save(credential)
