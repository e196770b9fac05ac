"""Parts that match their digests, but are not what their names say. A faulty writer can store such a part."""

import io
import json
import struct
import zipfile

import pytest

from taskyard.checkpoints.layouts import Site
from taskyard.checkpoints.sessions import SessionFiles
from taskyard.checkpoints.tool_layouts import LAYOUTS
from taskyard.cli.stored_work import unpack_lfs_content
from taskyard.core.errors import DataLoss
from tests.fuzz import targets
from tests.fuzz.targets import checkpoints
from tests.fuzz.targets.checkpoints import Case, archive_of

NAME = "a" * 64
WHOLE = archive_of([(NAME, b"content" * 9)])
ENTRY = WHOLE.index(b"PK\1\2")


def changed(at, data):
    return WHOLE[:at] + data + WHOLE[at + len(data) :]


DAMAGED = {
    "no archive": b"text",
    "bad compressed data": changed(ENTRY - 12, b"\xff" * 4),
    "encrypted": changed(ENTRY + 8, b"\1"),
    "unknown method": changed(ENTRY + 10, b"\x63"),
    "a method that unpacks in unbounded memory": archive_of([(NAME, b"x")], zipfile.ZIP_BZIP2),
    "an entry before the start": WHOLE[9:],
    "a name that is not UTF-8": changed(ENTRY + 9, b"\x08")[: ENTRY + 46] + b"\xff" + WHOLE[ENTRY + 47 :],
}


@pytest.mark.parametrize("kind", ["claude", "lfs"])
@pytest.mark.parametrize("archive", DAMAGED.values(), ids=DAMAGED)
def test_a_damaged_archive_is_refused_and_leaves_nothing(kind, archive):
    assert targets.attempt(checkpoints, Case(kind, archive)) == "refused"


@pytest.mark.parametrize("names", [[""], [".."], ["a", "a/b"], ["a/b", "a"], ["x" * 300], ["a/" * 101 + "b"]])
def test_a_session_whose_names_make_no_folder_is_refused(names):
    archive = archive_of([("first", b"x"), *((name, b"x") for name in names)])
    assert targets.attempt(checkpoints, Case("claude", archive)) == "refused"


def test_a_small_archive_cannot_fill_the_disk(tmp_path):
    archive = changed(ENTRY + 24, struct.pack("<I", 3 * 2**30))  # This is the size that it says it has.
    with pytest.raises(DataLoss, match="3 GiB"):
        SessionFiles("claude", "s", tmp_path / "session").unpack(io.BytesIO(archive))
    with pytest.raises(DataLoss, match="3 GiB"):
        unpack_lfs_content(io.BytesIO(archive), tmp_path / "objects")
    assert not list(tmp_path.iterdir())


def test_each_of_many_agents_is_moved_whatever_its_name(tmp_path, within_bounds):
    line = json.dumps({"agents": {f"agent.{n}": {"homedir": "/old"} for n in range(20_000)}}).encode()
    with within_bounds:
        moved = LAYOUTS["kimi"].relocate(Site(tmp_path, tmp_path, {}, None, None), "s", line)
    agents = json.loads(moved)["agents"]
    assert len(agents) == 20_000
    assert all(agent["homedir"].endswith(f"/s/agents/{name}") for name, agent in agents.items())
