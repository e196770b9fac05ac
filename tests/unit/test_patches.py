"""Reading the patches that git writes, and comparing two of them."""

import os
import random

import pytest

from taskyard.core import interdiff, patches

ODD_NAMES = ["plan b/notes.txt", 'say "hi".txt', "back\\slash", "tab\there", "line\nbreak", "größe b/é"]


def diff(repository, *options):
    repository.git("add", "--all")
    output = repository.path.parent / "patch"
    repository.git("diff", "--cached", "--find-renames", *options, f"--output={output}")
    return output.read_bytes()


def put(repository, name, content):
    (repository.path / name).parent.mkdir(exist_ok=True)
    (repository.path / name).write_bytes(content)


@pytest.fixture
def changed(lab):
    files = {
        "x b/old": "same\n",
        "plain": "too\n",
        "gone.txt": "-- x\n",
        "crlf.py": "a = 1\r\n",
        "link": "x\n",
    }
    repository = lab.repository(files=files)
    repository.git("mv", "x b/old", "x b/new b name")
    repository.git("mv", "plain", 'now "quoted"')
    repository.git("rm", "gone.txt", "link")
    (repository.path / "link").symlink_to("crlf.py")
    put(repository, "crlf.py", b"a = 1\r\nb = '\xff\x0c\r'")
    put(repository, "image.bin", b"\0\1")
    put(repository, "nested.diff", b"diff --git a/x b/x\n@@ -1 +1 @@\n")
    put(repository, os.fsdecode(b"latin-\xe9"), b"")
    for name in ODD_NAMES:
        put(repository, name, name.encode())
    return repository


@pytest.mark.parametrize("folder", ["", "app/"])
def test_names_and_counts_are_those_of_gits_own_listing(changed, folder):
    patch = diff(changed, "--binary", f"--src-prefix=a/{folder}", f"--dst-prefix=b/{folder}")
    found = {
        file.path.removeprefix(folder): (file.old_path.removeprefix(folder), file.insertions, file.deletions)
        for file in patches.complete([], patch)
    }
    assert found == {
        **{name: ("", 1 + name.count("\n"), 0) for name in ODD_NAMES},
        "x b/new b name": ("x b/old", 0, 0),
        'now "quoted"': ("plain", 0, 0),
        "gone.txt": ("", 0, 1),
        "link": ("", 1, 1),
        "crlf.py": ("", 1, 0),
        "image.bin": ("", 0, 0),
        "nested.diff": ("", 2, 0),
        "latin-\N{REPLACEMENT CHARACTER}": ("", 0, 0),
    }


def test_lines_keep_their_endings_and_binary_content_can_be_left_out(changed):
    patch = diff(changed, "--binary")
    by_path = {section.path: section for section in patches.sections(patch)}
    assert by_path["crlf.py"].hunks()[0].lines == [
        patches.Line(1, 1, "a = 1\r\n"),
        patches.Line(0, 2, "b = '\\xff\x0c\r'"),
    ]
    assert by_path["image.bin"].is_binary
    assert not by_path["image.bin"].lacks_content
    assert [each.path for each in patches.sections(diff(changed)) if each.lacks_content] == ["image.bin"]
    assert b"GIT binary patch\ndiff --git " in patches.without_binary_content(patch)


def test_a_patch_may_stop_anywhere(changed):
    patch = diff(changed)
    for length in range(len(patch) + 1):
        for section in patches.sections(patch[:length])[-1:]:
            assert sum(len(hunk.lines) for hunk in section.hunks()) <= section.body.count(b"\n")


def edited(lines, chance):
    lines = list(lines)
    for _ in range(chance.randrange(4)):
        start = chance.randint(0, len(lines))
        lines[start : start + chance.randrange(4)] = [
            f"new {chance.randrange(5)}\n" for _ in range(chance.randrange(4))
        ]
    return lines


def test_two_patches_give_the_changes_from_one_version_to_the_other(lab):
    chance = random.Random(1)
    bases = {f"f{n}": [f"{n} {k % 17}\n" for k in range(chance.choice([0, 2, 60]))] for n in range(300)}
    repository = lab.repository(files={name: "".join(lines) for name, lines in bases.items()})
    earlier = {name: edited(lines, chance) for name, lines in bases.items()}
    later = {name: edited(chance.choice([earlier[name], lines]), chance) for name, lines in bases.items()}
    hunks = []
    for version in (earlier, later):
        for name, lines in version.items():
            put(repository, name, "".join(lines).encode())
        hunks.append({section.path: section.hunks() for section in patches.sections(diff(repository))})

    for name, old in earlier.items():
        found = interdiff.between(*(each.get(name, []) for each in hunks))
        assert bool(found) == (old != later[name])
        patched = list(old)
        for hunk in reversed(found):
            before = [line.text for line in hunk.lines if line.old_number]
            assert old[hunk.after : hunk.after + len(before)] == before
            patched[hunk.after : hunk.after + len(before)] = [x.text for x in hunk.lines if x.new_number]
            assert all(later[name][x.new_number - 1] == x.text for x in hunk.lines if x.new_number)
        assert patched == later[name]
