"""The files of `taskyard apply` and `taskyard export`."""

import base64
import json
import os
import re
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml
from google.protobuf.duration_pb2 import Duration

from taskyard.client import syntax
from taskyard.client.fields import COMMAND_LINES, choose, fill, is_map, within, write_duration
from taskyard.client.skills import read_skill
from taskyard.core import enums, limits
from taskyard.v1.agent_pb2 import Agent
from taskyard.v1.autopilot_pb2 import Autopilot
from taskyard.v1.config_pb2 import Document
from taskyard.v1.forge_pb2 import Forge
from taskyard.v1.notifier_pb2 import Notifier
from taskyard.v1.person_pb2 import Person
from taskyard.v1.price_pb2 import Price
from taskyard.v1.repository_pb2 import Repository
from taskyard.v1.skill_pb2 import Skill
from taskyard.v1.workflow_pb2 import Workflow
from taskyard.v1.workspace_pb2 import Workspace

Record = Person | Agent | Forge | Repository | Workflow | Autopilot | Notifier | Skill | Price | Workspace

KINDS = (
    *("Agent", "Forge", "Repository", "Workflow", "Autopilot", "Notifier"),
    *("Person", "Skill", "Price", "Workspace"),
)
_OUTPUT_ONLY = (
    *("id", "workspace_id", "create_time", "etag", "identity"),
    *("has_webhook", "next_times", "latest_run", "skips_in_a_row", "spent", "delivery", "health"),
)
# YAML treats these as line breaks, and keeps them unchanged only inside double quotes.
_OTHER_LINE_BREAKS = re.compile("[\x85\u2028\u2029]")


def read_documents(data: bytes, source: str, folder: Path | None = None) -> list[Document]:
    """Read a YAML or JSON file. An InvalidArgument names `source`, the document and the field.

    A skill's `path` starts from `folder`. Without that, no file of this machine is read.
    """
    try:
        trees = [
            tree
            for document in syntax.parse(data)
            for tree in (document if isinstance(document, list) else [document])
            if tree is not None
        ]
        if len(trees) > limits.APPLY_DOCUMENTS:
            raise ValueError(f"it has more than {limits.APPLY_DOCUMENTS:,} documents; split it")
        return [_read(tree, position, folder) for position, tree in enumerate(trees, 1)]
    except ValueError as error:
        raise syntax.refusal(source, error) from error


def _read(tree: syntax.Tree, position: int, folder: Path | None) -> Document:
    place = f"document {position}"
    try:
        if not isinstance(tree, dict):
            raise ValueError("it must be a mapping with `kind` and `name`")
        kinds = [value for key, value in tree.items() if key.lower() == "kind"]
        if len(kinds) != 1 or not isinstance(kinds[0], str):
            raise ValueError(f"it needs one `kind`, of {', '.join(KINDS)}")
        kind = choose(kinds[0], KINDS, "a kind")
        place += f" ({kind} {name!r})" if isinstance(name := tree.get("name"), str) else f" ({kind})"
        document = Document()
        record = getattr(document, kind.lower())
        record.SetInParent()  # A workspace may have no field at all.
        fields = {key: value for key, value in tree.items() if key.lower() != "kind"}
        if isinstance(record, Skill):
            _fill_skill(record, fields, folder)
        else:
            fill(record, fields, _OUTPUT_ONLY)
        if not record.name and not isinstance(record, Workspace):
            raise ValueError("it needs a `name`")
    except ValueError as error:
        raise within(error, place) from error
    return document


def _fill_skill(skill: Skill, fields: dict[str, syntax.Tree], folder: Path | None) -> None:
    """A skill's document holds its files, or gives the `path` of the folder that does."""
    paths = [fields.pop(key) for key in list(fields) if key.lower() == "path"]
    fill(skill, fields, _OUTPUT_ONLY)
    if not paths:
        return
    if skill.files or len(paths) > 1 or not isinstance(paths[0], str) or "\0" in paths[0]:
        raise ValueError("give either `files`, or the `path` of one folder")
    if folder is None:
        raise ValueError("path: no folder can be read from here; give `files`")
    try:
        found = read_skill(folder / os.path.expanduser(paths[0]))  # noqa: PTH111 (pathlib raises for ~unknown)
    except OSError as error:
        raise ValueError(f"path: cannot read {error.filename!r}: {error.strerror}") from error
    skill.name = skill.name or found.name
    skill.files.extend(found.files)


def write_documents(records: Iterable[Record]) -> str:
    """YAML that `read_documents` reads back as the same records, without the server's own fields."""
    trees = map(_document, records)
    return yaml.dump_all(trees, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=110)


def write_json(records: Iterable[Record]) -> str:
    """The same documents as one JSON array."""
    return json.dumps([_document(record) for record in records], indent=2) + "\n"


def _document(record: Record) -> dict[str, Any]:
    fields = [(field, value) for field, value in record.ListFields() if field.name not in _OUTPUT_ONLY]
    fields.sort(key=lambda pair: pair[0].name == "nodes")  # A workflow's long list of nodes goes last.
    return {"kind": record.DESCRIPTOR.name} | {field.name: _field(field, value) for field, value in fields}


def _tree(message: Any) -> dict[str, Any]:
    return {field.name: _field(field, value) for field, value in message.ListFields()}


def _field(field: Any, value: Any) -> Any:
    if is_map(field):
        return dict(sorted(value.items()))
    if field.name in COMMAND_LINES and shlex.join(value) == " ".join(value):
        return " ".join(value)
    return [_value(field, item) for item in value] if field.is_repeated else _value(field, value)


def _value(field: Any, value: Any) -> Any:
    if isinstance(value, Duration):
        return write_duration(value.ToTimedelta())
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if field.enum_type:
        return enums.word(field.enum_type, value)
    return _tree(value) if field.message_type else value


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.Node:
        style = '"' if _OTHER_LINE_BREAKS.search(text) else "|" if "\n" in text else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)

    def represent_items(self, items: list[Any]) -> yaml.Node:
        words = all(isinstance(item, str) and item.isascii() and "\n" not in item for item in items)
        return self.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=words)


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_representer(list, _Dumper.represent_items)
