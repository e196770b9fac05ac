"""Secrets, and what they prove."""

import dataclasses
import hashlib
import secrets

from taskyard.core import access, people, times
from taskyard.core.enums import word
from taskyard.core.errors import NotFound, PermissionDenied, Unauthenticated
from taskyard.core.remedies import Remedy
from taskyard.core.text import headline
from taskyard.internal.v1.records_pb2 import Credential
from taskyard.task_store.access.tables import CREDENTIALS, PEOPLE, WORKSPACES
from taskyard.task_store.calls import lookup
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


def authorise(tx: Tx, method: str, secret: str, workspace: str = "", person: str = "") -> Caller:
    """Who calls, if the secret lets them call this method in this workspace. It changes nothing.

    An integration may name a person to act for.
    """
    if method in access.WITHOUT_TOKEN:
        return ANONYMOUS
    caller = _holder(tx, secret)
    if not person and not access.may_call(caller.kind, method):
        kind = word(token_pb2.TokenKind.DESCRIPTOR, caller.kind)
        who = f"{caller.person} calls with the rights of" if caller.person else "This token is of"
        raise PermissionDenied(f"{who} the kind {kind}, which may not call {method}.", "NOT_ALLOWED")
    if workspace or caller.in_every_workspace:
        caller = _in_workspace(tx, caller, workspace)
    return _on_behalf_of(tx, caller, person, method) if person else caller


def _in_workspace(tx: Tx, caller: Caller, workspace: str) -> Caller:
    named = workspace_named(tx, workspace or DEFAULT_WORKSPACE)
    if not named or not (caller.in_every_workspace or named.id == caller.workspace_id):
        raise no_workspace(workspace)
    # Another workspace has people of its own, so there an operator is none of them.
    is_home = not caller.in_every_workspace or named.name == DEFAULT_WORKSPACE
    return dataclasses.replace(caller, workspace_id=named.id, person=caller.person if is_home else "")


def _on_behalf_of(tx: Tx, caller: Caller, name: str, method: str) -> Caller:
    if caller.kind != access.INTEGRATION:
        raise PermissionDenied("Only an integration may act on behalf of a person.", "NOT_ALLOWED")
    person = lookup.by_name(tx[PEOPLE], caller.workspace_id, name)
    if not person or person.disabled or not person.accounts:
        raise PermissionDenied(
            f"{headline(name)!r} is no enabled person with an account mapped, so nothing may act for them.",
            "NOT_MAPPED",
        )
    kind = people.limited(access.MEMBER, person)
    if not access.may_call_for_person(kind, method):
        raise PermissionDenied(f"An integration may not call {method} for {person.name}.", "NOT_ALLOWED")
    return dataclasses.replace(caller, kind=kind, name=person.name, person=person.name, via=caller.name)


def _holder(tx: Tx, secret: str) -> Caller:
    if not secret:
        raise Unauthenticated(
            f"The call has no token; run `{Remedy.SIGN_IN.command()}`, or set TASKYARD_TOKEN.", "NO_TOKEN"
        )
    secret_hash = digest(secret)
    for issuer in tx.extensions(TokenIssuer):
        if secret.startswith(issuer.prefix):
            return dataclasses.replace(issuer.caller(tx, secret), secret_hash=secret_hash)
    return token_holder(tx, secret_hash)


def token_holder(tx: Tx, secret_hash: str) -> Caller:
    """Who holds the stored token with this hash. Raises `Unauthenticated` unless it can be used now."""
    token = valid_credential(tx, secret_hash).token
    caller = Caller(
        token.kind,
        token.name,
        token.workspace_id,
        token_id=token.id,
        expiry=times.micros(token.expire_time),
        in_every_workspace=not token.workspace_id,
        secret_hash=secret_hash,
    )
    return as_person(tx, caller, token.person) if token.person else caller


def as_person(tx: Tx, caller: Caller, name: str) -> Caller:
    """The caller under a person's name, and with no more rights than their role has now."""
    # The person of an operator's token is one of the default workspace.
    home = workspace_named(tx, DEFAULT_WORKSPACE) if caller.in_every_workspace else None
    person = lookup.by_name(tx[PEOPLE], home.id if home else caller.workspace_id, name)
    if not person or person.disabled:
        raise Unauthenticated(f"{name} is disabled here; ask an admin.", "BAD_TOKEN")
    kind = people.limited(caller.kind, person)
    return dataclasses.replace(caller, kind=kind, name=person.name, person=person.name)
