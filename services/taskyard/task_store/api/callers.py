"""Who is calling: secrets, and what they prove."""

import hashlib
import secrets
from dataclasses import dataclass

from taskyard.core import access, times
from taskyard.core.enums import word
from taskyard.core.errors import NotFound, PermissionDenied, Unauthenticated
from taskyard.core.text import headline
from taskyard.internal.v1.records_pb2 import Claim, Credential
from taskyard.task_store.db.kinds import folded
from taskyard.task_store.db.transaction import Tx
from taskyard.v1 import common_pb2, token_pb2
from taskyard.v1.common_pb2 import Author
from taskyard.v1.workspace_pb2 import Workspace

DEFAULT_WORKSPACE = "default"
_ATTEMPT_PREFIX = "ty_attempt_"

SYSTEM = Author(kind=common_pb2.AUTHOR_KIND_SYSTEM, name="Taskyard")


@dataclass(frozen=True)
class Caller:
    kind: token_pb2.TokenKind.ValueType
    name: str
    workspace_id: str
    task_id: str = ""  # for an attempt

    @property
    def author(self) -> Author:
        kind = common_pb2.AUTHOR_KIND_AGENT if self.task_id else common_pb2.AUTHOR_KIND_PERSON
        return Author(kind=kind, name=self.name, task_id=self.task_id)


ANONYMOUS = Caller(token_pb2.TOKEN_KIND_UNSPECIFIED, "", "")


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def new_secret(purpose: str) -> str:
    return f"ty_{purpose}_{secrets.token_hex(20)}"


def issue_attempt_token(claim: Claim) -> str:
    secret = new_secret(f"attempt_{claim.id}")
    claim.token_hashes.append(digest(secret))
    return secret


def valid_credential(tx: Tx, secret_hash: str) -> Credential:
    if not (credential := tx.credentials.get(secret_hash)):
        raise Unauthenticated(
            "The token is not known here; run `taskyard login` with a valid one.", "BAD_TOKEN"
        )
    if credential.token.HasField("revoke_time"):
        raise Unauthenticated("The token has been revoked; ask for a new one.", "BAD_TOKEN")
    if 0 < times.micros(credential.token.expire_time) <= tx.now:
        raise Unauthenticated("The token has expired; ask for a new one.", "BAD_TOKEN")
    return credential


def workspace_named(tx: Tx, name_or_id: str) -> Workspace | None:
    return tx.workspaces.first(workspace_id="", name=folded(name_or_id)) or tx.workspaces.get(
        folded(name_or_id)
    )


def no_workspace(name: str) -> NotFound:
    return NotFound(f"There is no workspace {headline(name)!r} for this token.", "WORKSPACE_NOT_FOUND")


def authorise(tx: Tx, method: str, secret: str, workspace: str = "") -> Caller:
    if method in access.WITHOUT_TOKEN:
        return ANONYMOUS
    if not secret:
        raise Unauthenticated(
            "The call has no token; run `taskyard login`, or set TASKYARD_TOKEN.", "NO_TOKEN"
        )
    caller = _attempt(tx, secret) if secret.startswith(_ATTEMPT_PREFIX) else _holder(tx, secret)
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
    return Caller(caller.kind, caller.name, named.id, caller.task_id)


def _holder(tx: Tx, secret: str) -> Caller:
    credential = valid_credential(tx, digest(secret))
    return Caller(credential.token.kind, credential.token.name, credential.workspace_id)


def _attempt(tx: Tx, secret: str) -> Caller:
    claim = tx.claims.get(folded(secret.removeprefix(_ATTEMPT_PREFIX).partition("_")[0]))
    if not (claim and claim.live and digest(secret) in claim.token_hashes):
        raise Unauthenticated("The token's attempt has ended, and the token with it.", "BAD_TOKEN")
    return Caller(access.ATTEMPT, claim.agent, claim.workspace_id, claim.attempt.task_id)
