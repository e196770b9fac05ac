"""People. They are never deleted, so that their names keep their meaning in the history."""

import re
from collections.abc import Iterable

from taskyard.core import people
from taskyard.core.errors import AlreadyExists, FailedPrecondition, InvalidArgument
from taskyard.core.text import headline
from taskyard.task_store.access.facts import PersonChanged
from taskyard.task_store.access.tables import PEOPLE
from taskyard.task_store.calls import checks
from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.calls.catalog import Catalog
from taskyard.task_store.calls.handlers import rpc, rpc_across_workspaces
from taskyard.task_store.db.kinds import folded
from taskyard.task_store.db.transaction import Tx
from taskyard.v1 import person_pb2 as pb

_PERSON_BYTES = 4096


def _prepare(tx: Tx, person: pb.Person) -> None:
    checks.size("person", person.ByteSize(), _PERSON_BYTES)
    person.role, person.email = person.role or pb.ROLE_MEMBER, person.email.strip()
    if person.role not in people.KIND_OF_ROLE:
        raise InvalidArgument("role: choose admin, member or viewer.")
    if person.email and not (
        re.fullmatch(r"[^\s@<>]+@[^\s@<>]+", person.email) and person.email.isprintable()
    ):
        raise InvalidArgument(f"email: {headline(person.email)!r} is not an e-mail address.")
    if not all(forge.strip() and login.strip() for forge, login in person.accounts.items()):
        raise InvalidArgument("accounts: each needs a forge's name and a login there.")
    for other in tx[PEOPLE].by(workspace_id=person.workspace_id):
        if other.id != person.id and (shared := _addresses(person) & _addresses(other)):
            raise AlreadyExists(f"{other.name} already has {min(shared)}.", "ADDRESS_TAKEN")


def _addresses(person: pb.Person) -> set[str]:
    """What identifies the person to sign-in and to integrations."""
    accounts = {f"the account {login} on {forge}".lower() for forge, login in person.accounts.items()}
    return accounts | ({f"the address {person.email.lower()}"} if person.email else set())


def _carry_over(person: pb.Person, before: pb.Person) -> None:
    if person.email.strip().lower() != before.email.lower():
        person.ClearField("identity")


CATALOG = Catalog(
    PEOPLE, ("email", "role", "disabled", "accounts"), _prepare, changed=PersonChanged, carry_over=_carry_over
)


def active(tx: Tx, workspace_id: str, typed: str) -> pb.Person:
    """The person that a user means, who must not be disabled."""
    person = CATALOG.find(tx, workspace_id, typed)
    if person.disabled:
        raise FailedPrecondition(f"{person.name} is disabled; an admin can enable them again.", "DISABLED")
    return person


def who_can_act(tx: Tx, workspace_id: str, names: Iterable[str] | None = None) -> list[str]:
    """The names of those of these people, or else of all, who can answer, review and retry."""
    wanted = None if names is None else {folded(name) for name in names}
    everyone = tx[PEOPLE].by("name", workspace_id=workspace_id)
    return [
        person.name
        for person in everyone
        if people.can_act(person) and (wanted is None or folded(person.name) in wanted)
    ]


def keep_own_rights(tx: Tx, fact: PersonChanged) -> None:
    """Refuse to let an admin lock themselves out."""
    person = fact.person
    if tx.actor.person == person.name and (person.disabled or person.role != fact.before.role):
        raise FailedPrecondition("You cannot disable yourself or change your own role; ask another admin.")


@rpc
def create_person(tx: Tx, caller: Caller, request: pb.CreatePersonRequest) -> pb.CreatePersonResponse:
    """Store a new person."""
    return pb.CreatePersonResponse(person=CATALOG.create(tx, caller.workspace_id, request.person))


@rpc
def get_person(tx: Tx, caller: Caller, request: pb.GetPersonRequest) -> pb.GetPersonResponse:
    """Give one person."""
    return pb.GetPersonResponse(person=CATALOG.find(tx, caller.workspace_id, request.person))


@rpc
def list_people(tx: Tx, caller: Caller, request: pb.ListPeopleRequest) -> pb.ListPeopleResponse:
    """Give a page of people, oldest first."""
    found, token = CATALOG.page(tx, caller.workspace_id, request)
    return pb.ListPeopleResponse(people=found, next_page_token=token)


@rpc_across_workspaces
def update_person(tx: Tx, caller: Caller, request: pb.UpdatePersonRequest) -> pb.UpdatePersonResponse:
    """Change a person. A new role holds from their next call on, and disabling them ends all their access."""
    person = CATALOG.update(tx, caller.workspace_id, request.person, request.update_mask)
    return pb.UpdatePersonResponse(person=person)
