"""What all named records share: unique names, lookup, creation, masked updates and lists."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

from google.protobuf.field_mask_pb2 import FieldMask

from taskyard.core import limits, names
from taskyard.core.errors import AlreadyExists, InvalidArgument
from taskyard.core.text import headline
from taskyard.task_store.api import checks, lookup
from taskyard.task_store.db.paging import PageRequest, page
from taskyard.task_store.db.records import Records
from taskyard.task_store.db.transaction import Tx
from taskyard.v1 import config_pb2
from taskyard.v1.agent_pb2 import Agent
from taskyard.v1.autopilot_pb2 import Autopilot
from taskyard.v1.chat_pb2 import Chat
from taskyard.v1.repository_pb2 import Repository
from taskyard.v1.workflow_pb2 import Workflow

N = TypeVar("N", Agent, Repository, Workflow, Autopilot, Chat)


@dataclass(frozen=True)
class Catalog(Generic[N]):
    noun: str
    records: Callable[[Tx], Records[N]]
    changeable: tuple[str, ...]
    prepare: Callable[[Tx, N], None]  # checks a record, and fills in its defaults
    is_name: Callable[[str], bool] = names.is_name
    command: str = ""  # the CLI's word for it, if that is not the noun

    def find(self, tx: Tx, workspace_id: str, typed: str) -> N:
        records, key = self.records(tx), typed.strip().lower()
        if found := lookup.by_name(records, workspace_id, key) or lookup.by_id(records, workspace_id, key):
            return found
        raise lookup.not_found(self.noun, typed, self.command)

    def page(self, tx: Tx, workspace_id: str, request: PageRequest) -> tuple[list[N], str]:
        return page(self.records(tx), request, [self.records(tx).c.workspace_id == workspace_id])

    def create(self, tx: Tx, workspace_id: str, given: N) -> N:
        if not self.is_name(given.name):
            raise InvalidArgument(f"name: {headline(given.name)!r} will not do; {names.RULE}.", "BAD_NAME")
        if lookup.by_name(self.records(tx), workspace_id, given.name):
            raise AlreadyExists(
                f"The {self.noun} {given.name!r} already exists; choose another name.", "NAME_TAKEN"
            )
        record = type(given)(name=given.name, workspace_id=workspace_id)
        self._fill(tx, record, given, self.changeable)
        return self.records(tx).add(record)

    def update(self, tx: Tx, workspace_id: str, given: N, mask: FieldMask) -> N:
        record = self.find(tx, workspace_id, given.id or given.name)
        self._change(tx, record, given, checks.masked_paths(given, mask, self.changeable))
        return record

    def put(self, tx: Tx, workspace_id: str, given: N) -> config_pb2.ApplyOutcome.ValueType:
        if not (record := lookup.by_name(self.records(tx), workspace_id, given.name)):
            self.create(tx, workspace_id, given)
            return config_pb2.APPLY_OUTCOME_CREATED
        changed = self._change(tx, record, given, self.changeable)
        return config_pb2.APPLY_OUTCOME_UPDATED if changed else config_pb2.APPLY_OUTCOME_UNCHANGED

    def _change(self, tx: Tx, record: N, given: N, paths: Iterable[str]) -> bool:
        before = type(record)()
        before.CopyFrom(record)
        self._fill(tx, record, given, paths)
        if record != before:
            self.records(tx).updated(record)
            tx.wake_dispatch()
        return record != before

    def _fill(self, tx: Tx, record: N, given: N, paths: Iterable[str]) -> None:
        checks.copy_fields(given, record, paths)
        checks.size(self.noun, record.ByteSize(), limits.RECORD_BYTES)
        self.prepare(tx, record)
