"""Checkpoints that are sent, and stored, as stretches of an earlier one."""

import asyncio
import hashlib
import random
import uuid

import pytest
from sqlalchemy import func, select

from taskyard.core.errors import DataLoss, InvalidArgument, NotFound
from taskyard.task_store.queue.tables import chunks
from tests.store.harness import RUNTIME, work

PART = "app.bundle"


@pytest.fixture
def run(store):
    store.agent("coder")
    runtime = store.runtime()
    store.SubmitTask(agent="coder", prompt="Work.")
    store.sync()
    return runtime.run.start()


def digest(data):
    return hashlib.sha256(data).hexdigest()


def upload(run, parent, earlier, recipe, name=PART, **overrides):
    """`recipe` has new bytes, and slices of the earlier ones. Returns the checkpoint and its part."""
    whole = b"".join(earlier[each] if isinstance(each, slice) else each for each in recipe)
    sent = b"".join(each for each in recipe if not isinstance(each, slice))
    stretches = [
        {"offset": each.start, "size": each.stop - each.start}
        if isinstance(each, slice)
        else {"size": len(each)}
        for each in recipe
    ]
    part_recipe = {"name": name, "stretches": stretches, "sent_sha256": digest(sent)} | overrides
    data = [sent[at : at + 70_001] for at in range(0, len(sent), 70_001)]
    return send(run, {name: whole}, {"checkpoint_id": parent, "parts": [part_recipe]}, data), whole


def send(run, parts, reuse, data):
    checkpoint = {
        "id": uuid.uuid4().hex,
        "attempt": run.attempt,
        "work": work("1" * 40) | {"runtime_id": run.runtime.id},
        "parts": [{"name": name, "size": len(part), "sha256": digest(part)} for name, part in parts.items()],
    }
    pieces = asyncio.Queue()
    for piece in [{"checkpoint": checkpoint, "reuse": reuse}, *({"data": each} for each in data), None]:
        pieces.put_nowait(piece)
    return run.runtime.store.UploadCheckpoint(run.runtime.token, pieces=pieces).checkpoint


def download(store, checkpoint, name=PART):
    messages = store.watch("DownloadCheckpoint", RUNTIME, checkpoint_id=checkpoint.id, part=name)
    return b"".join(message.data for message in messages)


def stored_bytes(store):
    store.sweep()
    total = select(func.coalesce(func.sum(func.length(chunks.c.data)), 0))
    return store.database.read_now(lambda tx: tx.connection.scalar(total))


@pytest.mark.parametrize("name", [PART, "task.diff"])
def test_a_chain_of_them_comes_back_whole_and_stores_each_byte_once(store, run, name):
    chance = random.Random(1)
    whole = chance.randbytes(1_500_000)
    checkpoint, sent = run.upload({name: whole}), len(whole)
    for _ in range(6):
        cut, resume = sorted(chance.sample(range(1, len(whole)), 2))
        new = chance.randbytes(resume - cut)
        recipe = [slice(resume, len(whole)), new, slice(0, cut)]
        checkpoint, whole = upload(run, checkpoint.id, whole, recipe, name)
        sent += len(new)
        assert download(store, checkpoint, name) == whole
    assert stored_bytes(store) < sent * 1.01
    if name == "task.diff":
        first = store.GetDiff(task=run.attempt.task_id)
        assert (
            first.patch + store.GetDiff(task=run.attempt.task_id, page_token=first.next_page_token).patch
            == whole
        )


def test_a_part_can_reuse_another_of_its_checkpoint(store, run):
    parts = {"task.diff": b"new: the end", "total.diff": b"the start, the end"}
    stretches = [{"size": 5}, {"offset": 11, "size": 7}]
    recipe = {"name": "task.diff", "stretches": stretches, "source_part": "total.diff"}
    reuse = {"parts": [recipe | {"sent_sha256": digest(b"new: ")}]}
    checkpoint = send(run, parts, reuse, [b"new: ", parts["total.diff"]])
    assert {name: download(store, checkpoint, name) for name in parts} == parts


def test_one_outlives_its_retention_only_while_another_reuses_it(store, run):
    first = run.upload({PART: b"old bytes"})
    second, whole = upload(run, first.id, b"old bytes", [b"new, ", slice(0, 9)])
    run.upload({PART: b"unrelated"})
    assert download(store, second) == whole
    run.complete()
    store.wait(int(store.settings.checkpoint_retention.total_seconds()) + 1)
    store.sweep()
    assert stored_bytes(store) == 0


@pytest.mark.parametrize(
    ("overrides", "error"),
    [
        ({"stretches": [{"size": 3}, {"offset": 5, "size": 9}]}, InvalidArgument),
        ({"stretches": [{"size": 3}, {"offset": -1, "size": 9}]}, InvalidArgument),
        ({"stretches": [{"size": 3}]}, InvalidArgument),
        ({"source_part": PART}, InvalidArgument),
        ({"source_part": "missing"}, InvalidArgument),
        ({"sent_sha256": digest(b"other")}, DataLoss),
    ],
)
def test_a_recipe_that_does_not_fit_is_refused(run, overrides, error):
    first = run.upload({PART: b"old bytes"})
    with pytest.raises(error):
        upload(run, first.id, b"old bytes", [b"new", slice(0, 9)], **overrides)


def test_only_a_checkpoint_of_the_same_line_can_be_reused(store, run):
    store.SubmitTask(agent="coder", prompt="Other work.")
    store.sync()
    foreign = run.runtime.runs[1].start().upload({PART: b"old bytes"})
    for parent in (foreign.id, "0" * 32):
        with pytest.raises(NotFound):
            upload(run, parent, b"old bytes", [slice(0, 9)])


def test_a_tasks_interim_checkpoints_go_once_the_next_task_of_its_line_has_ended(store):
    store.agent("coder")
    runtime = store.runtime()
    store.file_issue(assignee="coder")
    first = runtime.run.start()
    interim, whole = first.upload({PART: b"interim"}), b"interim"
    for _ in range(10):
        interim, whole = upload(first, interim.id, whole, [slice(0, len(whole)), b"more"])
    final = first.upload({PART: b"final"}, final=True)
    first.complete(work=final.work)
    store.CreateComment(issue="1", body="More.")
    store.sync()
    runtime.run.start().upload({PART: b"next"}, final=True)
    assert [each.id for each in store.ListCheckpoints(task=first.attempt.task_id).checkpoints] == [final.id]


def test_the_newest_is_offered_first_though_the_clock_was_set_back(store):
    store.agent("coder")
    runtime = store.runtime()
    store.submit()
    stored = []
    for _ in range(2):
        run = runtime.run.start()
        for _ in range(2):
            stored.append(run.upload({PART: b"bytes"}).id)
            store.skew -= 2_000_000
        run.finish("released")
    store.wait(60)
    assert [each.id for each in runtime.run.files.checkpoints][:2] == stored[::-1][:2]
