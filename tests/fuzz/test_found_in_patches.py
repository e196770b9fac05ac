"""Patches that once broke a listing or a page, or kept the store or the gateway busy for minutes."""

import pytest

from taskyard.core import interdiff, patches
from taskyard.core.patches import Hunk, Line
from taskyard.gateway.console import diff_rows, diffs
from taskyard.v1.work_pb2 import FileChange


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("quoted", "path"),
    [(rb"\x", "x"), (rb"\N{", "N{"), (rb"\u12", "u12"), (rb"\777", "777"), (rb"\303\266\t\\\"", 'ö\t\\"')],
)
def test_only_gits_own_escapes_count_in_a_name(quoted, path):
    [section] = patches.sections(b'diff --git "a/%s" "b/%s"\n' % (quoted, quoted))
    assert section.path == path


def test_a_long_header_is_read_in_one_pass(within_bounds):
    with within_bounds:
        assert len(patches.sections(b"diff --git " + b" " * 10**6 + b'"')) == 1


def test_lines_are_numbered_from_one_even_if_a_hunk_says_zero():
    [section] = patches.sections(b"diff --git a/f b/f\n@@ -0,2 +0,2 @@\n same\n-old\n+new\n")
    assert section.hunks() == [Hunk(0, "", [Line(1, 1, "same\n"), Line(2, 0, "old\n"), Line(0, 2, "new\n")])]


def test_a_tree_with_a_file_on_each_of_many_levels_can_be_drawn():
    files = [diffs.File(FileChange(path="d/" * depth + "f"), ()) for depth in range(1500)]
    folders, found, depth = [diffs.tree(list(enumerate(files)))], [], 0
    while folders:
        found += [place for folder in folders for place, _ in folder.files]
        folders, depth = [inner for folder in folders for inner in folder.folders.values()], depth + 1
    assert sorted(found) == list(range(1500))
    assert depth < 100  # The page's template calls itself for each level.


def test_rows_of_a_table_that_repeat_a_few_words_are_compared_quickly(within_bounds):
    old, new = b"0," * 250, b"0;" * 250
    patch = b"diff --git a/t b/t\n@@ -1,40 +1,40 @@\n" + b"-%s\n" % old * 40 + b"+%s\n" % new * 40
    [section] = patches.sections(patch)
    with within_bounds:
        [block] = diff_rows.blocks(diffs.File(section.change(), [section]))
    assert block.changed == 80


def test_two_versions_whose_lines_recur_are_compared_quickly(within_bounds):
    earlier, later = (
        [f"{n // 2 % 60}\n" if n % 2 else f"{side} {n}\n" for n in range(5000)] for side in ("old", "new")
    )
    sides = ([Hunk(0, "", [Line(0, n, text) for n, text in enumerate(each, 1)])] for each in (earlier, later))
    with within_bounds:
        hunks = interdiff.between(*sides)
    for hunk in reversed(hunks):
        size = sum(bool(line.old_number) for line in hunk.lines)
        earlier[hunk.after : hunk.after + size] = [line.text for line in hunk.lines if line.new_number]
    assert earlier == later
