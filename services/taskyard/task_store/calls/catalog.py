"""What all named records share: unique names, lookup, creation, masked updates and lists."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

from google.protobuf.field_mask_pb2 import FieldMask

from taskyard.core import limits, names
from taskyard.core.errors import AlreadyExists, InvalidArgument
from taskyard.core.text import headline
from taskyard.task_store.calls import checks, etags, lookup
from taskyard.task_store.db.kinds import Kind
from taskyard.task_store.db.paging import PageRequest, page
from taskyard.task_store.db.transaction import Tx
from taskyard.v1 import config_pb2
from taskyard.v1.agent_pb2 import Agent
from taskyard.v1.autopilot_pb2 import Autopilot
from taskyard.v1.chat_pb2 import Chat
from taskyard.v1.forge_pb2 import Forge
from taskyard.v1.notifier_pb2 import Notifier
from taskyard.v1.person_pb2 import Person
from taskyard.v1.price_pb2 import Price
from taskyard.v1.repository_pb2 import Repository
from taskyard.v1.skill_pb2 import Skill
from taskyard.v1.subscription_pb2 import Subscription
from taskyard.v1.workflow_pb2 import Workflow

N = TypeVar(
    "N", Agent, Person, Forge, Repository, Workflow, Autopilot, Chat, Subscription, Notifier, Skill, Price
)


@dataclass(frozen=True)
class Catalog(Generic[N]):
    """The calls that every kind of named record has."""

    kind: Kind[N]
    # The fields that users may set.
    changeable: tuple[str, ...]
    # Checks a record, and fills in its defaults.
    prepare: Callable[[Tx, N], None]
    is_name: Callable[[str], bool] = names.is_name
    # The CLI's word for the kind, if that is not its noun.
    command: str = ""
    # Makes the fact to announce from a record as it was and as it is.
    changed: Callable[[N, N], object] | None = None
    # Completes an edited record from the record as it was, which is empty for a new one.
    carry_over: Callable[[N, N], None] = lambda record, before: None

    def __post_init__(self) -> None:
        etags.cover(self.kind.message, self.changeable)

    def named(self, tx: Tx, workspace_id: str, name: str) -> N | None:
        """The record with this name, if any."""
        return lookup.by_name(tx[self.kind], workspace_id, name)

    def find(self, tx: Tx, workspace_id: str, typed: str) -> N:
        """The record that a user means by a name or an ID."""
        key = typed.strip().lower()
        if found := self.named(tx, workspace_id, key) or lookup.by_id(tx[self.kind], workspace_id, key):
            return found
        raise lookup.not_found(self.kind.noun, typed, self.command)

    def page(self, tx: Tx, workspace_id: str, request: PageRequest) -> tuple[list[N], str]:
        """One page of a workspace's records, and the token of the next."""
        return page(tx[self.kind], request, [self.kind.c.workspace_id == workspace_id])

    def create(self, tx: Tx, workspace_id: str, given: N, also: Iterable[str] = ()) -> N:
        """Store a new record with the name and the changeable fields of the given one."""
        if not self.is_name(given.name):
            raise InvalidArgument(f"name: {headline(given.name)!r} will not do; {names.RULE}.", "BAD_NAME")
        if self.named(tx, workspace_id, given.name):
            raise AlreadyExists(
                f"The {self.kind.noun} {given.name!r} already exists; choose another name.", "NAME_TAKEN"
            )
        record = type(given)(name=given.name, workspace_id=workspace_id)
        checks.copy_fields(given, record, [*self.changeable, *also])
        self.carry_over(record, type(given)())
        self._check(tx, record)
        return tx[self.kind].add(record)

    def update(self, tx: Tx, workspace_id: str, given: N, mask: FieldMask) -> N:
        """Change the fields that the mask names."""
        record = self.find(tx, workspace_id, given.id or given.name)
        self._change(tx, record, given, checks.masked_paths(given, mask, self.changeable))
        return record

    def put(self, tx: Tx, workspace_id: str, given: N) -> config_pb2.ApplyOutcome.ValueType:
        """Create the record, or replace all the changeable fields of the one that has its name."""
        # An export lists the names whose records are gone. `prepare` accepts those, and clears the list.
        also: list[str] = ["missing"] if hasattr(given, "missing") else []
        if not (record := self.named(tx, workspace_id, given.name)):
            self.create(tx, workspace_id, given, also)
            return config_pb2.APPLY_OUTCOME_CREATED
        changed = self._change(tx, record, given, [*self.changeable, *also])
        return config_pb2.APPLY_OUTCOME_UPDATED if changed else config_pb2.APPLY_OUTCOME_UNCHANGED

    def _change(self, tx: Tx, record: N, given: N, paths: Iterable[str]) -> bool:
        before = type(record)()
        before.CopyFrom(record)
        checks.copy_fields(given, record, paths)
        self.carry_over(record, before)
        # What is already stored is not checked again, since what it names may have gone meanwhile.
        if record != before:
            self._check(tx, record)
        if record == before:
            return False
        tx[self.kind].updated(record)
        tx.wake_dispatch()
        if self.changed:
            tx.announce(self.changed(before, record))
        return True

    def _check(self, tx: Tx, record: N) -> None:
        checks.size(self.kind.noun, record.ByteSize(), limits.RECORD_BYTES)
        self.prepare(tx, record)
