"""Tokens. Only the hash of a secret is stored."""

from typing import Any

from sqlalchemy import ColumnElement, or_

from taskyard.core import access, people, times
from taskyard.core.enums import word
from taskyard.core.errors import InvalidArgument, PermissionDenied
from taskyard.core.text import headline
from taskyard.internal.v1.records_pb2 import Credential
from taskyard.task_store.access import last_use
from taskyard.task_store.access import people as people_api
from taskyard.task_store.access.callers import DEFAULT_WORKSPACE, digest, new_secret
from taskyard.task_store.access.tables import CREDENTIALS, SIGN_INS, WORKSPACES
from taskyard.task_store.calls import checks, etags, lookup
from taskyard.task_store.calls.caller import ANONYMOUS, Caller
from taskyard.task_store.calls.handlers import rpc, rpc_across_workspaces
from taskyard.task_store.db.kinds import Kind, folded
from taskyard.task_store.db.news import EVERY_WORKSPACE
from taskyard.task_store.db.paging import page
from taskyard.task_store.db.records import new_id
from taskyard.task_store.db.transaction import Tx
from taskyard.v1 import event_pb2
from taskyard.v1 import token_pb2 as pb
from taskyard.v1.person_pb2 import Person

_ADMINS_KINDS = (access.ADMIN, access.INTEGRATION, access.SIGN_IN)
_LATEST_EXPIRY = 1000 * 365 * times.DAY

etags.cover(pb.Token, ["expire_time"])


def store_token(
    tx: Tx, workspace_id: str, given: pb.Token, secret_hash: str, maker: Caller = ANONYMOUS
) -> pb.Token:
    """Store the token of a secret. It ends no later than its maker's. An operator's has no workspace."""
    credential = Credential(
        id=secret_hash, workspace_id="" if given.kind == access.OPERATOR else workspace_id
    )
    token = credential.token
    token.id, token.workspace_id, token.kind = new_id(), credential.workspace_id, given.kind
    token.name = headline(given.name) or given.person or word(pb.TokenKind.DESCRIPTOR, given.kind)
    token.maker_id, token.person = maker.token_id, given.person
    _set_expiry(token, given, latest=maker.expiry)
    token.create_time.CopyFrom(tx[CREDENTIALS].add(credential).create_time)
    _announce(tx, token, event_pb2.EVENT_ACTION_CREATED)
    return token


def _set_expiry(token: pb.Token, given: pb.Token, latest: int) -> None:
    """Copy the given expiry, or use `latest` if that is set and comes sooner."""
    if given.HasField("expire_time") and not 0 < times.micros(given.expire_time) < _LATEST_EXPIRY:
        raise InvalidArgument("expire_time: it is out of range.")
    checks.copy_fields(given, token, ["expire_time"])
    if latest and not 0 < times.micros(token.expire_time) <= latest:
        token.expire_time.CopyFrom(times.timestamp(latest))


def _announce(tx: Tx, token: pb.Token, action: event_pb2.EventAction.ValueType) -> None:
    tx.record_event(
        token.workspace_id,
        event_pb2.Event(kind=event_pb2.RECORD_KIND_TOKEN, action=action, record_id=token.id),
    )


def _visible(tx: Tx, caller: Caller) -> ColumnElement[bool]:
    operators = [""] if caller.kind == access.OPERATOR else []
    return CREDENTIALS.c.workspace_id.in_([caller.workspace_id, *operators])


def _find(tx: Tx, caller: Caller, typed: str) -> Credential:
    c, key = CREDENTIALS.c, folded(typed.strip())
    same_id = c.token_id.startswith(key, autoescape=True) if len(key) >= 8 else c.token_id == key
    matches = tx[CREDENTIALS].where(_visible(tx, caller), or_(same_id, c.name == key))
    in_use = [match for match in matches if not match.token.HasField("revoke_time")]
    if found := lookup.only(in_use or matches, typed):
        return found
    raise lookup.not_found("token", typed)


@rpc_across_workspaces
def create_token(tx: Tx, caller: Caller, request: pb.CreateTokenRequest) -> pb.CreateTokenResponse:
    """Make a token. Its secret is in this answer alone."""
    wanted = pb.Token.FromString(request.token.SerializeToString())
    _choose_holder(tx, caller, wanted)
    secret = new_secret(word(pb.TokenKind.DESCRIPTOR, wanted.kind))
    response = pb.CreateTokenResponse(
        token=store_token(tx, caller.workspace_id, wanted, digest(secret), caller)
    )
    response.token.secret = secret
    return response


def _choose_holder(tx: Tx, caller: Caller, token: pb.Token) -> None:
    """Settle a new token's person and kind, and refuse one that the caller may not make."""
    # Otherwise a member could make a token that outlasts their being disabled, or that hides who they are.
    if typed := token.person or ("" if access.is_admin(caller.kind) else caller.person):
        person = people_api.active(tx, caller.workspace_id, typed)
        check_may_manage(caller, person.name)
        token.person, token.kind = person.name, token.kind or people.limited(_most(caller), person)
        if token.kind != access.RUNTIME and token.kind not in people.KIND_OF_ROLE.values():
            _check_kind(caller, token.kind)
            raise InvalidArgument("kind: a person's token is of the kind admin, member, viewer or runtime.")
    _check_kind(caller, token.kind)


def _most(caller: Caller) -> pb.TokenKind.ValueType:
    return access.ADMIN if access.is_admin(caller.kind) else access.MEMBER


def _check_kind(caller: Caller, kind: pb.TokenKind.ValueType) -> None:
    if kind not in (access.OPERATOR, *_ADMINS_KINDS, access.MEMBER, access.VIEWER, access.RUNTIME):
        raise InvalidArgument(
            "kind: choose operator, admin, member, viewer, runtime, integration or sign_in."
        )
    if kind == access.OPERATOR and caller.kind != access.OPERATOR:
        raise PermissionDenied("Only an operator may create an operator's token.", "NOT_ALLOWED")
    if kind in _ADMINS_KINDS and not access.is_admin(caller.kind):
        raise PermissionDenied(
            "Only an admin may manage the tokens of admins and integrations.", "NOT_ALLOWED"
        )


def check_may_manage(caller: Caller, person: str) -> None:
    """Refuse anyone but an admin the tokens and sessions of another person, or of nobody if they are one."""
    if person != caller.person and not access.is_admin(caller.kind):
        raise PermissionDenied("Only an admin may manage access that is not their own.", "NOT_ALLOWED")


def belonging_to(tx: Tx, kind: Kind[Any], person: Person) -> ColumnElement[bool]:
    """The condition that a token or a session is this person's, as far as this turn may change it."""
    is_default = tx[WORKSPACES][person.workspace_id].name == DEFAULT_WORKSPACE
    operators = [""] if is_default and tx.workspace_id == EVERY_WORKSPACE else []
    return (kind.c.person == person.name) & kind.c.workspace_id.in_([person.workspace_id, *operators])


def _find_to_change(tx: Tx, caller: Caller, typed: str) -> Credential:
    credential = _find(tx, caller, typed)
    _check_kind(caller, credential.token.kind)
    check_may_manage(caller, credential.token.person)
    return credential


@rpc
def get_token(tx: Tx, caller: Caller, request: pb.GetTokenRequest) -> pb.GetTokenResponse:
    """Give one token, without its secret."""
    [token] = last_use.shown(tx, caller.workspace_id, [_find(tx, caller, request.token)])
    return pb.GetTokenResponse(token=token)


@rpc
def list_tokens(tx: Tx, caller: Caller, request: pb.ListTokensRequest) -> pb.ListTokensResponse:
    """Give a page of the tokens that the caller may see."""
    found, token = page(tx[CREDENTIALS], request, [_visible(tx, caller)])
    return pb.ListTokensResponse(tokens=last_use.shown(tx, caller.workspace_id, found), next_page_token=token)


@rpc_across_workspaces
def update_token(tx: Tx, caller: Caller, request: pb.UpdateTokenRequest) -> pb.UpdateTokenResponse:
    """Change when a token expires."""
    credential = _find_to_change(tx, caller, request.token.id or request.token.name)
    if checks.masked_paths(request.token, request.update_mask, ["expire_time"]):
        # A caller whose own token expires may shorten any token's life, but extend none past its own.
        present = times.micros(credential.token.expire_time)
        latest = max(caller.expiry, present) if caller.expiry and present else 0
        _set_expiry(credential.token, request.token, latest)
        tx[CREDENTIALS].save(credential)
        _announce(tx, credential.token, event_pb2.EVENT_ACTION_UPDATED)
    return pb.UpdateTokenResponse(token=credential.token)


@rpc_across_workspaces
def revoke_token(tx: Tx, caller: Caller, request: pb.RevokeTokenRequest) -> pb.RevokeTokenResponse:
    """End a token at once, and on request all that descend from it. Revoking it again changes nothing."""
    credential = _find_to_change(tx, caller, request.token)
    revoke(tx, credential)
    response = pb.RevokeTokenResponse(token=credential.token)
    if request.descendants:
        descendants = _descendants(tx, credential)
        response.descendants.extend(each.token for each in descendants if revoke(tx, each))
        tx[SIGN_INS].purge(SIGN_INS.c.maker_id.in_(each.token.id for each in (credential, *descendants)))
    return response


def revoke(tx: Tx, credential: Credential) -> bool:
    """End a token, and say whether that changed anything."""
    if credential.token.HasField("revoke_time"):
        return False
    credential.token.revoke_time.CopyFrom(times.timestamp(tx.now))
    tx[CREDENTIALS].save(credential)
    _announce(tx, credential.token, event_pb2.EVENT_ACTION_UPDATED)
    return True


def _descendants(tx: Tx, ancestor: Credential) -> list[Credential]:
    family = [ancestor]
    for maker in family:  # The list grows as it is walked.
        family += tx[CREDENTIALS].by(maker_id=maker.token.id)
    return family[1:]
