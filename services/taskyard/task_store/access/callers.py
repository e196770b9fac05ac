"""Secrets, and what they prove."""

import dataclasses
import hashlib
import secrets

from taskyard.core import access, times
from taskyard.core.enums import word
from taskyard.core.errors import NotFound, PermissionDenied, Unauthenticated
from taskyard.core.remedies import Remedy
from taskyard.core.text import headline
from taskyard.internal.v1.records_pb2 import Credential
from taskyard.task_store.access.tables import CREDENTIALS, WORKSPACES
from taskyard.task_store.calls.caller import ANONYMOUS, Caller
from taskyard.task_store.db.kinds import folded
from taskyard.task_store.db.transaction import Tx
from taskyard.v1 import token_pb2
from taskyard.v1.workspace_pb2 import Workspace

DEFAULT_WORKSPACE = "default"


class TokenIssuer:
    """An extension for tokens that are not stored here, such as those of attempts."""

    prefix: str

    def caller(self, tx: Tx, secret: str) -> Caller:
        """Who holds a secret that starts with `prefix`. Raises `Unauthenticated` if nobody does."""
        raise NotImplementedError


def digest(secret: str) -> str:
    """The hash under which a secret is stored."""
    return hashlib.sha256(secret.encode()).hexdigest()


def new_secret(purpose: str) -> str:
    """Make up a secret, which starts with its purpose so that people and scanners can recognise it."""
    return f"ty_{purpose}_{secrets.token_hex(20)}"


def valid_credential(tx: Tx, secret_hash: str) -> Credential:
    """The stored token with this hash. Raises `Unauthenticated` unless it can be used now."""
    if not (credential := tx[CREDENTIALS].get(secret_hash)):
        raise Unauthenticated(
            f"The token is not known here; run `{Remedy.SIGN_IN.command()}` with a valid one.", "BAD_TOKEN"
        )
    if credential.token.HasField("revoke_time"):
        raise Unauthenticated("The token has been revoked; ask for a new one.", "BAD_TOKEN")
    if 0 < times.micros(credential.token.expire_time) <= tx.now:
        raise Unauthenticated("The token has expired; ask for a new one.", "BAD_TOKEN")
    return credential


def workspace_named(tx: Tx, name_or_id: str) -> Workspace | None:
    """The workspace with this name or ID, if any."""
    key = folded(name_or_id)
    return tx[WORKSPACES].first(workspace_id="", name=key) or tx[WORKSPACES].get(key)


def no_workspace(name: str) -> NotFound:
    """The error for a workspace that does not exist, or that the caller must not know of."""
    return NotFound(f"There is no workspace {headline(name)!r} for this token.", "WORKSPACE_NOT_FOUND")


def authorise(tx: Tx, method: str, secret: str, workspace: str = "") -> Caller:
    """Who calls, if the secret lets them call this method in this workspace. It changes nothing."""
    if method in access.WITHOUT_TOKEN:
        return ANONYMOUS
    caller = _holder(tx, secret)
    if not access.may_call(caller.kind, method):
        kind = word(token_pb2.TokenKind.DESCRIPTOR, caller.kind)
        raise PermissionDenied(
            f"This token is of the kind {kind}, which may not call {method}.", "NOT_ALLOWED"
        )
    if caller.kind != access.OPERATOR and not workspace:
        return caller
    named = workspace_named(tx, workspace or DEFAULT_WORKSPACE)
    if not named or (caller.kind != access.OPERATOR and named.id != caller.workspace_id):
        raise no_workspace(workspace)
    return dataclasses.replace(caller, workspace_id=named.id)


def _holder(tx: Tx, secret: str) -> Caller:
    if not secret:
        raise Unauthenticated(
            f"The call has no token; run `{Remedy.SIGN_IN.command()}`, or set TASKYARD_TOKEN.", "NO_TOKEN"
        )
    for issuer in tx.extensions(TokenIssuer):
        if secret.startswith(issuer.prefix):
            return issuer.caller(tx, secret)
    credential = valid_credential(tx, digest(secret))
    token = credential.token
    return Caller(
        token.kind,
        token.name,
        credential.workspace_id,
        token_id=token.id,
        expiry=times.micros(token.expire_time),
    )
