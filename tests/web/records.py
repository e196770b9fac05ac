"""Stores the sample records, and reads them back, through the API."""

import copy

from google.protobuf.json_format import MessageToDict, ParseDict

from taskyard.rpc.methods import public_methods
from tests.web.samples import AGENTS, PEOPLE, SAMPLES

REQUESTS = {method.name: method.request for method in public_methods()}
# The store works these out from the other fields, or from the time.
DERIVED = (
    "etag",
    "parent_id",
    "waiting_for",
    "blockers",
    "unmerged_blockers",
    "update_time",
    "next_times",
    "standing",
    "hold_message",
    "heartbeat_time",
)


class Records:
    """Reads and writes one kind of record through the API, as dictionaries."""

    def __init__(self, client, kind):
        self._kind = kind
        self._service = getattr(
            client, {"person": "people", "repository": "repositories"}.get(kind, f"{kind}s")
        )

    def call(self, verb, value, **fields):
        name = verb + self._kind.capitalize()
        request = ParseDict({self._kind: value}, REQUESTS[name](**fields))
        record = getattr(getattr(self._service, name)(request), self._kind)
        return {key: value for key, value in self.as_dict(record).items() if key not in DERIVED}

    @staticmethod
    def as_dict(record):
        return MessageToDict(record, preserving_proto_field_name=True)

    def normal(self, values):
        """The values as a read would give them, without those that are at their default."""
        request = ParseDict({self._kind: values}, REQUESTS[f"Update{self._kind.capitalize()}"]())
        return self.as_dict(getattr(request, self._kind))


def with_values(record, values):
    """A copy of the record, with these values at their dotted paths."""
    changed = copy.deepcopy(record)
    for path, value in values.items():
        *outer, last = path.split(".")
        place = changed
        for key in outer:
            place = place[int(key)] if key.isdigit() else place.setdefault(key, {})
        place[last] = value
    return changed


def store_named_records(workspace):
    """Store the agents, people, forges and skill that the samples name."""
    for name in AGENTS:
        workspace.agent(name)
    skill = "---\nname: notes\ndescription: Writes notes.\n---\n"
    forge = {"type": "gitea", "url": "https://forge.invalid", "token_secret": "FORGE_TOKEN"}
    for kind, record in [
        *(("person", {"name": name}) for name in PEOPLE),
        *(("forge", {"name": name, **forge}) for name in ("hub", "mirror")),
        ("skill", {"name": "notes", "files": [{"path": "SKILL.md", "text": skill}]}),
    ]:
        Records(workspace.admin, kind).call("Create", record)


def store_sample(workspace, kind):
    """Store the record with the first value of each field, and give its ID."""
    sample, records = SAMPLES[kind], Records(workspace.admin, kind)
    record = with_values(sample.others, {path: values[0] for path, values in sample.fields.items()})
    if kind in ("workspace", "runtime"):
        key = workspace.name if kind == "workspace" else "sample"
        return records.call("Update", {"id": key, **record})["id"]
    return records.call("Create", record)["id"]
