"""The files of `apply` and `issue import`, and skills. The samples are the examples in the manual.

Property: a file is read, or refused with a short InvalidArgument that names it, in words of ours. What
`apply` has read is read the same from its export. A skill that is accepted has only paths that stay in its
folder.
"""

import re
from typing import NamedTuple

from taskyard.client import syntax
from taskyard.client.documents import KINDS, read_documents, write_documents, write_json
from taskyard.client.issue_files import read_issues
from taskyard.client.skills import read_skill
from taskyard.core import skills
from taskyard.core.errors import InvalidArgument
from taskyard.v1.config_pb2 import Document
from taskyard.v1.issue_pb2 import ImportEntry
from tests.fuzz.mutations import as_json, damaged_bytes, damaged_tree
from tests.support.manual import ROOT

SKILL = b'---\nname: tidy\ndescription: "Formats the code."\nmetadata: {by: &me us, for: *me}\n---\nRun it.\n'
LONGEST_MESSAGE = 1500

_PAGES = "".join(page.read_text() for page in sorted((ROOT / "docs").glob("*.md")))
_EXAMPLES = [text.encode() for text in re.findall(r"^```yaml\n(kind: .*?)^```", _PAGES, re.M | re.S)]
_SHARING = b"kind: Workflow\nname: w\nnodes:\n- &a {id: a, agent: c, timeout: 5m}\n- {<<: [*a], id: b}\n"
_COMMAND = b"kind: Agent\nname: a\nprovider: command\ncommand: run 'it now'\nenv: {A: b}\nlabels: [a=b]\n"
_SAMPLES = {
    "apply": [*_EXAMPLES, _SHARING, _COMMAND],
    "import": [(ROOT / "docs/examples/night.yaml").read_bytes()],
    "skill": [SKILL],
}
_SYNTAX = [b"&a ", b"*a", b"<<: ", b"!!str ", b"!!binary ", b"!%ff ", b"? ", b"- ", b": ", b"|\n", b">9\n"]
_SYNTAX += [
    b"\n---\n",
    b"\n...\n",
    b"%YAML 1.1\n--- ",
    b"%TAG ! a\n--- ",
    b'"\\UFFFFFFFF"',
    b'"\\0"',
    b"\n  ",
]
# Python's own complaints name no cause that the file's writer could act on.
_NOT_OURS = re.compile(
    "codec can't encode|surrogates not allowed|invalid literal|bad argument type|object has no"
)


def _names(message, seen):
    for field in message.fields:
        yield field.name
        yield from (value.name for value in (field.enum_type.values if field.enum_type else ()))
        if field.message_type and field.message_type not in seen:
            seen.add(field.message_type)
            yield from _names(field.message_type, seen)


_VALUES = [*KINDS, "5m", "1h30m", "0.0001ms", "36500d", "2030-01-31", "high", "yes", "a=b", "QUJD", "tidy"]
_WORDS = {
    kind: sorted(set(_names(message.DESCRIPTOR, set()))) + _VALUES * 5
    for kind, message in (("apply", Document), ("import", ImportEntry))
}


class Case(NamedTuple):
    kind: str
    data: bytes


def make(chance):
    kind = chance.choice(["apply", "apply", "apply", "import", "skill"])
    data = chance.choice(_SAMPLES[kind])
    if kind == "skill" or chance.randrange(2):
        return Case(kind, damaged_bytes(chance, data, _SYNTAX))
    tree = chance.choice(syntax.parse(data))
    return Case(kind, as_json(damaged_tree(chance, tree, _WORDS[kind])))


def check(case, folder):
    try:
        {"apply": _check_apply, "import": _check_import, "skill": _check_skill}[case.kind](case.data, folder)
    except InvalidArgument as error:
        message = error.message
    else:
        return "read"
    assert message.startswith(("the file: ", "Skill folder ", "SKILL.md", "files: ")), message
    assert len(message.encode()) <= LONGEST_MESSAGE, message
    assert not _NOT_OURS.search(message), message
    return "refused"


def _check_apply(data, folder):
    documents = read_documents(data, "the file", folder)
    records = [getattr(document, document.WhichOneof("record")) for document in documents]
    for write in (write_json, write_documents):
        try:
            assert read_documents(write(records).encode(), "its export") == documents
        except InvalidArgument as error:
            raise AssertionError(error.message) from error
    for document in documents:
        if document.HasField("skill"):
            skills.prepare(document.skill)
            assert all(folder in (folder / file.path).resolve().parents for file in document.skill.files)


def _check_import(data, folder):
    assert all(entry.issue.title.strip() for entry in read_issues(data, "the file"))


def _check_skill(data, folder):
    (folder / skills.MAIN_FILE).write_bytes(data)
    skill = read_skill(folder)
    assert re.fullmatch("[a-z0-9-]+", skill.name)
    assert skill.description
