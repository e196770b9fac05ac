"""Patches, from their bytes to a listing, the rows of the console's table, and the comparison of two.

Property: any bytes give a result, since a patch is stored as it was sent and may be cut anywhere. Each line
has a number on the side that its sign says, and none is lost on the way to the table.
"""

import warnings

from taskyard.core import patches
from taskyard.gateway.console import diff_rows, diff_versions, diffs
from tests.fuzz.mutations import damaged_bytes

# These sections have the forms that git writes.
_SECTIONS = [
    b"diff --git a/app.py b/app.py\nindex 3b18e51..9d2a4c1 100644\n--- a/app.py\n+++ b/app.py\n"
    b"@@ -1,3 +1,3 @@\n a = 1\n-b = f(2, 3)\n+b = f(2, 4)\n c = 3\n"
    b"@@ -9,2 +9,2 @@ def f(x, y):\n     x += 1\n-    return x\n"
    b"\\ No newline at end of file\n+    return y\r\n",
    b'diff --git "a/gr\\303\\266 \\"x\\"" "b/gr\\303\\266 \\"x\\""\nnew file mode 100755\n'
    b'index 0000000..587be6b\n--- /dev/null\n+++ "b/gr\\303\\266 \\"x\\""\n@@ -0,0 +1 @@\n+x\n',
    b'diff --git a/x b/old "b/now\\ttabbed"\nsimilarity index 100%\nrename from x b/old\n'
    b'rename to "now\\ttabbed"\n',
    b"diff --git a/d/e f b/d/e f\ndeleted file mode 100644\nindex 587be6b..0000000\n--- a/d/e f\t\n"
    b"+++ /dev/null\n@@ -1 +0,0 @@\n-x\n",
    b"diff --git a/i.bin b/i.bin\nnew file mode 100644\nindex 0000000..bdc955b\nGIT binary patch\n"
    b"literal 2\nJcmZQz1ONa700IC2\n\nliteral 0\nHcmV?d00001\n\n",
    b"diff --git a/big b/big\nold mode 100644\nnew mode 100755\nBinary files a/big and b/big differ\n",
]
_WORDS = [
    b"diff --git ",
    b"\n@@ -0 +0 @@\n",
    b"\n@@ -1,0 +999999999 @@\n",
    b"\n+",
    b"\n-",
    b"\n ",
    b"\n\\",
    b"0",
]


def make(chance):
    """Two versions of one piece of work."""
    sample = b"".join(chance.choice(_SECTIONS) for _ in range(chance.randint(1, 3)))
    earlier = damaged_bytes(chance, sample, _WORDS)
    later = damaged_bytes(chance, chance.choice([sample, earlier]), _WORDS)
    # The check reads each line many times, so more than a page shows would use up its time for no fault.
    return [b"\n".join(each.split(b"\n")[: diff_rows.SHOWN_LINES + 100]) for each in (earlier, later)]


def check(case, folder):
    with warnings.catch_warnings(action="error"):
        earlier, later = map(_read, case)
    for file in [*later.files, *diff_versions.between(earlier, later).files]:
        lines = [line for hunk in file.hunks() for line in hunk.lines]
        assert all(min(line.old_number, line.new_number) >= 0 for line in lines)
        assert all(line.old_number or line.new_number for line in lines)
        assert isinstance(file.notes, list)
        shown = [cell.line for block in diff_rows.blocks(file) for cell in block.cells]
        assert shown == lines[: diff_rows.SHOWN_LINES]
    return "with files" if later.files else "without files"


def _read(patch):
    assert len(patches.without_binary_content(patch)) <= len(patch)
    sections = {}
    for section in patches.sections(patch):
        sections.setdefault(section.path, []).append(section)
        signs = [line.sign for hunk in section.hunks() for line in hunk.lines]
        assert signs.count("+") <= section.change().insertions
        assert signs.count("-") <= section.change().deletions
    listed = patches.complete([], patch)
    assert [change.path for change in listed] == list(sections)
    files = diffs.in_order([diffs.File(change, sections[change.path]) for change in listed])
    diffs.tree(list(enumerate(files)))
    return diffs.Diff(files, patches.is_cut(patch))
