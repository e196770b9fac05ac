"""Tokens. Only the hash of a secret is stored."""

from sqlalchemy import ColumnElement, or_

from taskyard.core import access, times
from taskyard.core.enums import word
from taskyard.core.errors import InvalidArgument, PermissionDenied
from taskyard.core.text import headline
from taskyard.internal.v1.records_pb2 import Credential
from taskyard.task_store.access import last_use
from taskyard.task_store.access.callers import digest, new_secret
from taskyard.task_store.access.tables import CREDENTIALS
from taskyard.task_store.calls import checks, etags, lookup
from taskyard.task_store.calls.caller import ANONYMOUS, Caller
from taskyard.task_store.calls.handlers import rpc, rpc_across_workspaces
from taskyard.task_store.db.kinds import folded
from taskyard.task_store.db.paging import page
from taskyard.task_store.db.records import new_id
from taskyard.task_store.db.transaction import Tx
from taskyard.v1 import event_pb2
from taskyard.v1 import token_pb2 as pb

_LATEST_EXPIRY = 1000 * 365 * times.DAY

etags.cover(pb.Token, ["expire_time"])


def store_token(
    tx: Tx, workspace_id: str, given: pb.Token, secret: str, maker: Caller = ANONYMOUS
) -> pb.Token:
    """Store a token for this secret, which ends no later than its maker's. An operator's has no workspace."""
    credential = Credential(
        id=digest(secret), workspace_id="" if given.kind == access.OPERATOR else workspace_id
    )
    token = credential.token
    token.id, token.workspace_id, token.kind = new_id(), credential.workspace_id, given.kind
    token.name = headline(given.name) or word(pb.TokenKind.DESCRIPTOR, given.kind)
    token.maker_id = maker.token_id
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
    kind = request.token.kind
    if kind not in (access.OPERATOR, access.MEMBER, access.VIEWER, access.RUNTIME):
        raise InvalidArgument("kind: choose operator, member, viewer or runtime.")
    if kind == access.OPERATOR and caller.kind != access.OPERATOR:
        raise PermissionDenied("Only an operator may create an operator's token.", "NOT_ALLOWED")
    secret = new_secret(word(pb.TokenKind.DESCRIPTOR, kind))
    response = pb.CreateTokenResponse(
        token=store_token(tx, caller.workspace_id, request.token, secret, caller)
    )
    response.token.secret = secret
    return response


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
    credential = _find(tx, caller, request.token.id or request.token.name)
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
    credential = _find(tx, caller, request.token)
    revoke(tx, credential)
    ended = (
        [each.token for each in _descendants(tx, credential) if revoke(tx, each)]
        if request.descendants
        else []
    )
    return pb.RevokeTokenResponse(token=credential.token, descendants=ended)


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
