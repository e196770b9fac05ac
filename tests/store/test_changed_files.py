"""The listing of a diff's files, from new checkpoints and from those of release 0.1.0."""

from taskyard.core import limits
from taskyard.v1.work_pb2 import DiffSummary


def save(store, parts, listed, count):
    store.agent("coder")
    runtime, task = store.runtime(), store.submit()
    summary = {"files_changed": count, "files": listed}
    work = {"runtime_id": runtime.id, "repositories": [{"name": "app", "total_changes": summary}]}
    run = runtime.run.start()
    return task, run, run.upload(parts, work=work), work


def test_a_released_runtimes_short_list_is_completed_from_its_patch(store):
    patch = b"".join(
        b"diff --git a/%s b/%s\n@@ -0,0 +1 @@\n+text\n" % (name, name) for name in (b"first", b"plan b/notes")
    )
    task, *_ = save(store, {"total.diff": patch}, [{"path": "first", "insertions": 7}], 2)
    files = store.GetChangedFiles(task=task.id, total=True).files
    assert [(file.path, file.insertions) for file in files] == [("first", 7), ("plan b/notes", 1)]


def test_a_long_listing_is_paged_and_an_earlier_checkpoint_can_be_named(store):
    paths = [f"{number:01000}" for number in range(1500)]
    listing = DiffSummary(files=[{"path": path} for path in paths]).SerializeToString()
    task, run, first, work = save(store, {"total.diff": b"old", "total.files": listing}, [], len(paths))
    run.upload({"total.diff": b"new"}, work=work)

    earlier = {"task": task.id, "total": True, "checkpoint_id": first.id}
    assert store.GetDiff(**earlier).patch == b"old"
    start = store.GetChangedFiles(**earlier)
    rest = store.GetChangedFiles(page_token=start.next_page_token, **earlier)
    assert start.ByteSize() < limits.CHUNK_BYTES + limits.KIB
    assert [file.path for file in (*start.files, *rest.files)] == paths


def test_a_damaged_listing_gives_way_to_the_patch(store):
    parts = {"total.diff": b"diff --git a/only b/only\n", "total.files": b"\xff"}
    task, *_ = save(store, parts, [], 1)
    assert [file.path for file in store.GetChangedFiles(task=task.id, total=True).files] == ["only"]
