"""Reading the patches that git writes."""

import pytest

from taskyard.gateway.console import diffs


@pytest.fixture
def patch(lab):
    repository = lab.repository(
        files={"old name.txt": "same\n", "gone.txt": "-- x\n", "crlf.py": "a = 1\r\n"}
    )
    repository.git("mv", "old name.txt", "new name.txt")
    repository.git("rm", "gone.txt")
    (repository.path / "crlf.py").write_bytes(b"a = 1\r\nb = '<i>\x0c\r'")
    (repository.path / "image.bin").write_bytes(b"\0\1")
    (repository.path / "nested.diff").write_text("diff --git a/x b/x\n@@ -1 +1 @@\n")
    repository.git("add", "--all")
    repository.git("diff", "--cached", "--find-renames", f"--output={lab.folder / 'patch'}")
    return (lab.folder / "patch").read_bytes().decode()


def test_each_kind_of_change_is_told_apart(patch):
    files = diffs.parse(patch)
    assert [(file.path, file.notes, file.count("+"), file.count("-")) for file in files] == [
        ("crlf.py", [], 1, 0),
        ("gone.txt", ["deleted file"], 0, 1),
        ("image.bin", ["new file", "binary"], 0, 0),
        ("nested.diff", ["new file"], 2, 0),
        ("new name.txt", ["rename from old name.txt"], 0, 0),
    ]
    kept, added = files[0].hunks[0].lines
    assert (kept.old_number, kept.new_number, added.old_number, added.new_number) == (1, 1, None, 2)
    assert "&lt;i&gt;" in added.html


def test_a_patch_may_stop_anywhere(patch):
    counts = [len(diffs.parse(patch[:length])) for length in range(len(patch) + 1)]
    assert counts == sorted(counts)
    assert counts[-1] == 5
