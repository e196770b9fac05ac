"""A checkpoint's archives, the sessions in them, and the recipes by which the store builds its parts.

Property: an archive is unpacked inside its folder, or refused with a TaskyardError that leaves nothing there.
What was unpacked can be given to any tool, and packed again. A recipe is refused, or gives just the bytes it
describes.
"""

import asyncio
import hashlib
import io
import warnings
import zipfile
from itertools import pairwise
from typing import NamedTuple

from taskyard.checkpoints import tool_layouts
from taskyard.checkpoints.layouts import Site
from taskyard.checkpoints.sessions import SessionFiles
from taskyard.cli import stored_work
from taskyard.core.errors import InvalidArgument, TaskyardError
from taskyard.internal.v1.records_pb2 import Upload
from taskyard.runtime_agent.files import lfs
from taskyard.runtime_agent.files.errors import ProgramFailed
from taskyard.task_store.queue.tables import UPLOADS
from taskyard.task_store.queue.tasks import checkpoint_parts
from taskyard.v1.work_pb2 import Checkpoint, Reuse, Stretch
from tests.fuzz.mutations import as_json, damaged_bytes, damaged_tree, words_in

_SESSIONS = {
    "claude": {"s.jsonl": {"type": "user", "cwd": "/old"}, "s/subagents/a.jsonl": {"type": "user"}},
    "codex": {
        "2030/01/01/rollout-2030-01-01T00-00-00-s.jsonl": {
            "payload": {
                "cwd": "/old",
                "thread_settings": {"cwd": "/old", "runtime_workspace_roots": ["/old"]},
            }
        }
    },
    "copilot": {"events.jsonl": {"data": {"context": {"cwd": "/old"}}}, "workspace.yaml": "cwd: /old"},
    "gemini": {"session-1-s.jsonl": {"sessionId": "s"}},
    "kimi": {
        "state.json": {"cwd": "/old", "workspaceId": "w", "agents": {"main": {"homedir": "/old"}}},
        "agents/main/wire.jsonl": {"cwd": "/old"},
    },
    "pi": {"1_s.jsonl": {"type": "session", "cwd": "/old"}},
}
_NAMES = [
    "",
    ".",
    "..",
    "../up",
    "a/../../up",
    "/top",
    "a",
    "a/",
    "a/b",
    "a\\b",
    "é",
    "x" * 300,
    "a/" * 9 + "b",
]
_WORDS = words_in(tool_layouts)
_HEADERS = [b"PK\1\2", b"PK\3\4", b"PK\5\6", b"PK\6\6", b"PK\6\7", b"\1\0", b"\x08\0", b"\x0c\0", b"\x0e\0"]
_CONTENT = b"What Git LFS holds.\n" * 9


class Case(NamedTuple):
    kind: str  # This is `recipes`, `lfs`, or the provider whose session it is.
    content: object


def archive_of(members, method=zipfile.ZIP_DEFLATED):
    """A zip archive of these pairs of a name and its content, whatever the names are."""
    with warnings.catch_warnings(action="ignore"), zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in members:
            member = zipfile.ZipInfo(name)
            member.compress_type = method
            with archive.open(member, "w", force_zip64=True) as written:
                written.write(content)
    return file.getvalue()


def make(chance):
    kind = chance.choice([*_SESSIONS, "lfs", "lfs", "recipes", "recipes"])
    if kind == "recipes":
        return Case(kind, [_recipes(chance) for _ in range(chance.randint(1, 4))])
    if kind == "lfs":
        members = [(hashlib.sha256(_CONTENT).hexdigest(), _CONTENT)]
    else:
        members = [(name, _lines(chance, record)) for name, record in _SESSIONS[kind].items()]
    members += [(chance.choice(_NAMES), b"x") for _ in range(chance.choice([0, 0, 0, 1, 3]))]
    archive = archive_of(members, chance.choice([zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED]))
    for _ in range(chance.choice([0, 0, 1, 2])):
        if chance.randrange(3):  # An archive whose length has changed is seldom read past its last record.
            at = chance.randrange(len(archive) or 1)
            archive = (
                archive[:at] + bytes([chance.choice([0, 1, 8, 12, 14, 32, 64, 255])]) + archive[at + 1 :]
            )
        else:
            archive = damaged_bytes(chance, archive, _HEADERS)
    return Case(kind, archive)


def _lines(chance, record):
    if isinstance(record, str):
        return damaged_bytes(chance, record.encode())
    return as_json(damaged_tree(chance, record, _WORDS)) + b"\n"


def _recipes(chance):
    """One upload, with two parts of eight bytes. Most of its recipes are sound."""
    reuse = Reuse()
    for name in chance.choice(["", "a", "b", "ab", "ab", "ba", "aa", "c"]):
        recipe = reuse.parts.add(name=name, source_part=chance.choice(["", "", "", "", "a", "b", "c"]))
        cuts = sorted({0, 8, *(chance.randint(1, 7) for _ in range(3))})
        for start, end in pairwise(cuts):
            offset = chance.choice([None, chance.randint(0, 8 - end + start)])
            recipe.stretches.append(Stretch(size=end - start, offset=offset))
        if not chance.randrange(8):
            odd = chance.choice([-1, 0, 8, 9, 2**63 - 1, -(2**63)])
            setattr(chance.choice(recipe.stretches), chance.choice(["size", "offset"]), odd)
    return reuse


def check(case, folder):
    if case.kind == "recipes":
        return _check_recipes(case.content)
    (folder / "part").write_bytes(case.content)
    with (folder / "part").open("rb") as part:
        return _check_lfs(part, folder) if case.kind == "lfs" else _check_session(case.kind, part, folder)


def _check_session(provider, part, folder):
    session = SessionFiles(provider, "s", folder / "session")
    try:
        session.unpack(part)
    except TaskyardError:
        assert [path.name for path in folder.iterdir()] == ["part"]
        return "refused"
    assert {path.name for path in folder.iterdir()} <= {"part", "session"}
    site = Site(folder / "work", folder / "home", {}, lambda path: path.open("rb"), _create)
    layout = tool_layouts.LAYOUTS[provider]
    layout.import_from(site, "s", session.path)
    if layout.export_to(site, "s", folder / "exported"):
        exported, again = (SessionFiles(provider, "s", folder / name) for name in ("exported", "again"))
        exported.pack(folder / "packed")
        with (folder / "packed").open("rb") as packed:
            again.unpack(packed)
        assert again.digest() == exported.digest()
    return "unpacked"


def _create(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.open("wb")


class _Contents(dict):
    """Stands for a checkout's LFS content, which a runtime stores through a program."""

    has = dict.__contains__

    async def add(self, digest, file):
        self[digest] = file.read()


def _check_lfs(part, folder):
    """A runtime and the CLI each have a reader of this part."""
    contents, outcome = _Contents(), "unpacked"
    try:
        asyncio.run(lfs.unpack(part, contents, folder))
    except (TaskyardError, ProgramFailed):
        outcome = "refused"
    try:
        stored_work.unpack_lfs_content(part, folder / "objects")
    except TaskyardError:
        assert outcome == "refused"
    kept = {path.name: path.read_bytes() for path in (folder / "objects").rglob("*") if path.is_file()}
    assert kept == contents
    assert all(hashlib.sha256(content).hexdigest() == digest for digest, content in kept.items())
    return outcome


def _check_recipes(chain):
    """Each byte is told apart by where it was sent, and the parts are also built in the plainest way."""
    uploads, parent, earlier = {}, Upload(), {}
    for number, reuse in enumerate(chain):
        checkpoint = Checkpoint(parts=[{"name": name, "size": 8} for name in "ab"])
        try:
            checkpoint_parts.check_reuse(reuse, checkpoint, parent.checkpoint)
        except InvalidArgument:
            continue
        upload = Upload(id=str(number), parent_id=parent.id, checkpoint=checkpoint, reuse=reuse)
        built = {name: [(upload.id, name, place) for place in range(8)] for name in "ab"}
        for recipe in sorted(reuse.parts, key=lambda recipe: recipe.source_part):
            sent, source = iter(built[recipe.name]), built.get(recipe.source_part) or earlier.get(recipe.name)
            built[recipe.name] = [
                source[stretch.offset + place] if stretch.HasField("offset") else next(sent)
                for stretch in recipe.stretches
                for place in range(stretch.size)
            ]
        for name, start, end in (("a", 0, 8), ("b", 0, 8), ("a", 3, 5)):
            spans = checkpoint_parts.locate({UPLOADS: uploads}, upload, name, start, end)
            found = [(each.upload_id, each.part, each.start + n) for each in spans for n in range(each.size)]
            assert found == built[name][start:end]
        uploads[upload.id], parent, earlier = upload, upload, built
    return "built" if uploads else "refused"
