"""Invitations, with which a machine joins as a runtime and gets a token that serves it alone."""

from taskyard.core import access, names, times
from taskyard.core.errors import AlreadyExists, InvalidArgument, Unauthenticated
from taskyard.core.remedies import Remedy
from taskyard.core.text import headline
from taskyard.internal.v1.records_pb2 import Invitation, Presence
from taskyard.task_store.access import people, tokens
from taskyard.task_store.access.callers import digest, new_secret, token_holder
from taskyard.task_store.access.tables import CREDENTIALS
from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.calls.handlers import rpc, rpc_without_token
from taskyard.task_store.db.duties import Duty
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue.tables import INVITATIONS, PRESENCES, RUNTIMES
from taskyard.v1 import runtime_pb2 as pb
from taskyard.v1.token_pb2 import Token

_LONGEST_DAYS = 7


def owner_named(tx: Tx, caller: Caller, typed: str) -> str:
    """The name of the person that the caller wants as a runtime's owner; empty for none."""
    if not typed:
        return ""
    name = people.active(tx, caller.workspace_id, typed).name
    tokens.check_may_manage(caller, name)
    return name


@rpc
def invite_runtime(tx: Tx, caller: Caller, request: pb.InviteRuntimeRequest) -> pb.InviteRuntimeResponse:
    """Make a code that one machine can join with."""
    span = times.micros(request.valid_for) or times.HOUR
    if not 0 < span <= _LONGEST_DAYS * times.DAY:
        raise InvalidArgument(f"valid_for: it must be positive, and at most {_LONGEST_DAYS} days.")
    code, expiry = new_secret("join"), times.timestamp(min(tx.now + span, caller.expiry or tx.now + span))
    invitation = Invitation(id=digest(code), workspace_id=caller.workspace_id, expire_time=expiry)
    invitation.owner, invitation.maker_id = owner_named(tx, caller, request.owner), caller.token_id
    tx[INVITATIONS].add(invitation)
    return pb.InviteRuntimeResponse(code=code, expire_time=expiry)


def _refusal(why: str) -> Unauthenticated:
    return Unauthenticated(
        f"This invitation {why}; ask for a new line from `taskyard runtime invite`.", "BAD_INVITATION"
    )


def _invitation(tx: Tx, request: pb.JoinRuntimeRequest) -> Invitation:
    if not (invitation := tx[INVITATIONS].get(digest(request.code))):
        raise _refusal("is not known here")
    return invitation


def _inviter(tx: Tx, invitation: Invitation) -> Caller:
    """Who made the invitation, if they could still make it."""
    if not invitation.maker_id:  # It was made in a session that came from no token.
        return Caller(access.MEMBER, "", invitation.workspace_id)
    credential = tx[CREDENTIALS].first(token_id=invitation.maker_id)
    try:
        return token_holder(tx, credential.id if credential else "")
    except Unauthenticated as error:
        raise _refusal("was made with a token that has ended") from error


@rpc_without_token(lambda tx, request: _invitation(tx, request).workspace_id)
def join_runtime(tx: Tx, _caller: Caller, request: pb.JoinRuntimeRequest) -> pb.JoinRuntimeResponse:
    """Use an invitation up. The runtime is stored at once, as offline, so that no other can take its ID."""
    invitation, runtime_id = _invitation(tx, request), request.runtime_id
    if invitation.used or times.micros(invitation.expire_time) <= tx.now:
        raise _refusal("has been used" if invitation.used else "has expired")
    inviter = _inviter(tx, invitation)
    if not names.is_runtime_id(runtime_id):
        raise InvalidArgument(f"runtime_id: {names.RUNTIME_ID_RULE}.")
    if tx[PRESENCES].get(runtime_id) or is_taken_elsewhere(tx, runtime_id):
        forget = Remedy.FORGET_RUNTIME.command(runtime=runtime_id)
        raise AlreadyExists(
            f"This runtime is already known. Have it forgotten with `{forget}`, or pass another --data-dir.",
            "RUNTIME_ID_TAKEN",
        )
    invitation.used = True
    tx[INVITATIONS].save(invitation)

    workspace_id, name, secret = invitation.workspace_id, headline(request.name), new_secret("runtime")
    wanted = Token(kind=access.RUNTIME, name=name, person=invitation.owner)
    token = tokens.store_token(tx, workspace_id, wanted, digest(secret), inviter)
    token.runtime_id = runtime_id
    tx[CREDENTIALS].save(tx[CREDENTIALS][digest(secret)])
    present = Presence(id=runtime_id, workspace_id=workspace_id, own_credential_id=digest(secret), kept=True)
    present.heartbeat_time.CopyFrom(times.timestamp(tx.now))
    tx[PRESENCES].add(present)
    runtime = pb.Runtime(id=runtime_id, workspace_id=workspace_id, name=name or runtime_id)
    runtime.status, runtime.owner = pb.RUNTIME_STATUS_OFFLINE, invitation.owner
    tx[RUNTIMES].add(runtime, "It joined.")
    response = pb.JoinRuntimeResponse(token=token)
    response.token.secret = secret
    return response


def is_taken_elsewhere(tx: Tx, runtime_id: str) -> bool:
    """Whether another workspace has a runtime with this ID. If none has, none can until this turn ends.

    Runtimes choose their own IDs, so neither a workspace's turn nor what it remembers keeps others off one.
    """
    tx.lock(f"runtime {runtime_id}")
    return tx[PRESENCES].exists(PRESENCES.c.id == runtime_id, PRESENCES.c.workspace_id != tx.workspace_id)


def may_speak_for(tx: Tx, caller: Caller, runtime_id: str) -> bool:
    """Whether a token may act as a runtime. One that has joined and its token serve only each other."""
    present, credential = tx[PRESENCES].get(runtime_id), tx[CREDENTIALS].get(caller.secret_hash)
    if present and present.own_credential_id:
        return present.own_credential_id == caller.secret_hash
    return not (credential and credential.token.runtime_id)


def sweep() -> Duty[Invitation]:
    """The duty to delete invitations that expired at least a day ago."""
    return Duty(
        INVITATIONS,
        lambda tx: INVITATIONS.c.created < tx.now - (_LONGEST_DAYS + 1) * times.DAY,
        lambda tx, invitation: tx[INVITATIONS].delete(invitation),
    )
