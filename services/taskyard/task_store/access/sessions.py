"""Signing in: the console's sessions, the links that work once, and approving a terminal's login."""

import re

from taskyard.core import access, people, times
from taskyard.core.errors import FailedPrecondition, InvalidArgument, PermissionDenied, Unauthenticated
from taskyard.core.remedies import Remedy
from taskyard.core.text import headline
from taskyard.internal.v1.records_pb2 import SignIn
from taskyard.task_store.access import people as people_api
from taskyard.task_store.access import tokens
from taskyard.task_store.access.callers import TokenIssuer, as_person, digest, new_secret, token_holder
from taskyard.task_store.access.facts import PersonChanged
from taskyard.task_store.access.tables import CREDENTIALS, PEOPLE, SIGN_INS
from taskyard.task_store.calls import checks
from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.calls.handlers import (
    Stream,
    rpc,
    rpc_across_workspaces,
    rpc_without_token,
    streaming_rpc,
)
from taskyard.task_store.db import trash
from taskyard.task_store.db.news import EVERY_WORKSPACE
from taskyard.task_store.db.transaction import Tx
from taskyard.v1 import session_pb2 as pb
from taskyard.v1.person_pb2 import Person
from taskyard.v1.token_pb2 import Token

_SESSION_SPAN = 30 * times.DAY
_LINK_SPAN = 7 * times.DAY
# An identity provider is asked only at sign-in, so nothing that follows from its word may last for good.
_PROVIDER_TRUSTED_FOR = 90 * times.DAY


def _store(tx: Tx, purpose: str, basis: SignIn, span: int) -> tuple[str, SignIn]:
    """Store a session or a link with the rights of `basis`, and return its secret too."""
    secret, record = new_secret(purpose), SignIn.FromString(basis.SerializeToString())
    record.id = digest(secret)
    end = min(tx.now + span, times.micros(record.limit_time) or tx.now + span)
    record.expire_time.CopyFrom(times.timestamp(end))
    return secret, tx[SIGN_INS].add(record)


def _open_session(tx: Tx, basis: SignIn) -> pb.ConsoleSession:
    secret, record = _store(tx, "session", basis, _SESSION_SPAN)
    return pb.ConsoleSession(secret=secret, expire_time=record.expire_time)


def _for_person(caller: Caller, person: Person, limit: int) -> SignIn:
    limit_time = times.timestamp(limit) if limit else None
    return SignIn(
        workspace_id=person.workspace_id, person=person.name, maker_id=caller.token_id, limit_time=limit_time
    )


def _same_as(tx: Tx, caller: Caller) -> SignIn:
    """The basis of a session or a link that has just the caller's own rights."""
    if session := tx[SIGN_INS].get(caller.secret_hash):
        return session
    credential = tx[CREDENTIALS][caller.secret_hash]
    return SignIn(
        workspace_id=credential.workspace_id,
        credential_id=credential.id,
        person=credential.token.person,
        maker_id=caller.token_id,
        limit_time=times.timestamp(caller.expiry) if caller.expiry else None,
    )


def _holder(tx: Tx, record: SignIn) -> Caller:
    if record.credential_id:
        return token_holder(tx, record.credential_id)
    # The person's role then decides, as it is at each call.
    unlimited = Caller(
        access.ADMIN,
        "",
        record.workspace_id,
        token_id=record.maker_id,
        expiry=times.micros(record.limit_time),
    )
    return as_person(tx, unlimited, record.person)


def _unexpired(tx: Tx, secret: str) -> SignIn | None:
    record = tx[SIGN_INS].get(digest(secret))
    return record if record and times.micros(record.expire_time) > tx.now else None


class Sessions(TokenIssuer):
    """Recognises the secrets of sessions."""

    prefix = access.SESSION_PREFIX

    def caller(self, tx: Tx, secret: str) -> Caller:
        if not (session := _unexpired(tx, secret)):
            raise Unauthenticated("The session has ended; sign in again.", "BAD_TOKEN")
        return _holder(tx, session)


@rpc_across_workspaces
def create_session(tx: Tx, caller: Caller, request: pb.CreateSessionRequest) -> pb.CreateSessionResponse:
    """Trade a token for a session, which ends with it."""
    _refuse_session(tx, caller, "start another")
    return pb.CreateSessionResponse(session=_open_session(tx, _same_as(tx, caller)))


def _refuse_session(tx: Tx, caller: Caller, action: str) -> None:
    if tx[SIGN_INS].get(caller.secret_hash):
        raise PermissionDenied(f"A session cannot {action}; call with a token.", "NOT_ALLOWED")


@rpc_across_workspaces
def end_sessions(tx: Tx, caller: Caller, request: pb.EndSessionsRequest) -> pb.EndSessionsResponse:
    """End the caller's own session, or all the sessions and links of a person."""
    if not request.person:
        return pb.EndSessionsResponse(ended_count=tx[SIGN_INS].purge(SIGN_INS.c.id == caller.secret_hash))
    person = people_api.CATALOG.find(tx, caller.workspace_id, request.person)
    tokens.check_may_manage(caller, person.name)
    return pb.EndSessionsResponse(ended_count=tx[SIGN_INS].purge(tokens.belonging_to(tx, SIGN_INS, person)))


def person_changed(tx: Tx, fact: PersonChanged) -> None:
    """End a disabled person's tokens, sessions and links for good. Enabling them again revives none."""
    if fact.person.disabled:
        tx[SIGN_INS].purge(tokens.belonging_to(tx, SIGN_INS, fact.person))
        for credential in tx[CREDENTIALS].where(tokens.belonging_to(tx, CREDENTIALS, fact.person)):
            tokens.revoke(tx, credential)


@rpc_across_workspaces
def create_sign_in_link(
    tx: Tx, caller: Caller, request: pb.CreateSignInLinkRequest
) -> pb.CreateSignInLinkResponse:
    """Make the secret of a link that signs one browser in, as a person or as the caller."""
    _refuse_session(tx, caller, "make a sign-in link")
    basis = _same_as(tx, caller)
    # One's own link has the rights of one's token, which may be fewer than those of one's role.
    if (
        request.person
        and (person := people_api.active(tx, caller.workspace_id, request.person)).name != caller.person
    ):
        tokens.check_may_manage(caller, person.name)
        basis = _for_person(caller, person, caller.expiry)
    secret, link = _store(tx, "link", basis, _LINK_SPAN)
    return pb.CreateSignInLinkResponse(secret=secret, expire_time=link.expire_time)


def _usable_link(tx: Tx, request: pb.UseSignInLinkRequest) -> SignIn:
    if not (link := request.secret.startswith(access.LINK_PREFIX) and _unexpired(tx, request.secret)):
        raise Unauthenticated(
            "This link has been used, or has expired; get a new one from `taskyard person invite`.",
            "BAD_LINK",
        )
    _holder(tx, link)
    return link


@rpc_without_token(lambda tx, request: _usable_link(tx, request).workspace_id or EVERY_WORKSPACE)
def use_sign_in_link(tx: Tx, _caller: Caller, request: pb.UseSignInLinkRequest) -> pb.UseSignInLinkResponse:
    """Trade a link for a session, once."""
    tx[SIGN_INS].delete(link := _usable_link(tx, request))
    return pb.UseSignInLinkResponse(session=_open_session(tx, link))


@rpc
def sign_in(tx: Tx, caller: Caller, request: pb.SignInRequest) -> pb.SignInResponse:
    """Start a session for someone whom an identity provider has vouched for, adding them if they are new."""
    checks.text("identity", request.identity, 1024, required=True)
    checks.text("email", request.email, 320, required=True)
    person = _recognise(tx, caller.workspace_id, request)
    if person.disabled:
        raise PermissionDenied(f"{person.name} is disabled here; ask an admin to enable you.", "DISABLED")
    if not person.identity:
        person.identity = request.identity
        tx[PEOPLE].updated(person)
    session = _open_session(tx, _for_person(caller, person, tx.now + _PROVIDER_TRUSTED_FOR))
    return pb.SignInResponse(person=person, session=session)


def _recognise(tx: Tx, workspace_id: str, request: pb.SignInRequest) -> Person:
    everyone = tx[PEOPLE].by(workspace_id=workspace_id)
    if known := next((each for each in everyone if each.identity == request.identity), None):
        return known
    if invited := next((each for each in everyone if each.email.lower() == request.email.lower()), None):
        if invited.identity:  # An address can pass to someone else, who must not inherit its owner's rights.
            raise PermissionDenied(
                f"Another account has signed in with {invited.email}; ask an admin to change the address of "
                f"{invited.name}.",
                "ADDRESS_TAKEN",
            )
        return invited
    taken, stem = {each.name.lower() for each in everyone}, people.name_from(request.email.partition("@")[0])
    candidates = (stem, *(f"{stem}-{number}" for number in range(2, len(taken) + 2)))
    name = next(each for each in candidates if each not in taken)
    return people_api.CATALOG.create(
        tx, workspace_id, Person(name=name, email=request.email, role=request.role)
    )


@rpc_across_workspaces
def approve_login(tx: Tx, caller: Caller, request: pb.ApproveLoginRequest) -> pb.ApproveLoginResponse:
    """Make the secret that a waiting `taskyard login` has chosen a token with the caller's own rights."""
    if not re.fullmatch("[0-9a-f]{64}", request.secret_hash):
        raise InvalidArgument("This login link is incomplete; copy all of it from the terminal.")
    if tx[CREDENTIALS].get(request.secret_hash) or tx[SIGN_INS].get(request.secret_hash):
        raise FailedPrecondition(
            f"This login link has been used; run `{Remedy.SIGN_IN.command()}` again.", "BAD_LINK"
        )
    # A token that is nobody's signs comments with its name, so it keeps that of the approving one.
    name = f"login on {headline(request.machine, 60)}" if caller.person and request.machine else caller.name
    token = Token(kind=caller.kind, name=name, person=caller.person)
    return pb.ApproveLoginResponse(
        token=tokens.store_token(tx, caller.workspace_id, token, request.secret_hash, caller)
    )


@streaming_rpc
async def get_console(stream: Stream, request: pb.GetConsoleRequest) -> pb.GetConsoleResponse:
    """Say where the console is. It needs the settings, which only this kind of handler is given."""
    return pb.GetConsoleResponse(url=stream.settings.console_url.rstrip("/"))


def trim(tx: Tx) -> bool:
    """Delete the sessions and links that have expired. None are left afterwards."""
    tx.lock(trash.CLEAN_UP)
    tx[SIGN_INS].purge(SIGN_INS.c.expires < tx.now)
    return False
