"""Logs, events and checkpoints: reading, watching and retention."""

import pytest

from taskyard.core import times
from taskyard.core.errors import (
    DataLoss,
    FailedPrecondition,
    InvalidArgument,
    NotFound,
    OutOfRange,
    ResourceExhausted,
    Unauthenticated,
)
from taskyard.task_store.queue.tables import chunks
from tests.store.harness import RUNTIME, word, work


def say(run, *texts, **options):
    run.report(log={"entries": [{"text": text} for text in texts]}, **options)


def sweep(store, days):
    store.skew += days * times.DAY
    while store.tick(sweep=True).sweep_unfinished:
        pass


@pytest.mark.parametrize("from_end", [False, True])
def test_a_log_pages_both_ways_and_holds_a_repeated_batch_once(store, runtime, from_end):
    task = store.submit()
    for sequence in [*range(1, 41), 40]:
        say(runtime.run, f"{sequence}a\0", f"{sequence}b", sequence=sequence)
    pages = [store.ListTaskLog(task=task.id, page_size=77, from_end=from_end)]
    pages.append(store.ListTaskLog(task=task.id, from_end=from_end, page_token=pages[0].next_page_token))
    texts = [entry.text for page in (pages[::-1] if from_end else pages) for entry in page.entries]
    assert texts == [text for number in range(1, 41) for text in (f"{number}a\0", f"{number}b")]
    assert not pages[1].next_page_token


def test_a_log_watch_resumes_spans_attempts_and_ends_after_the_tools_exit(store, runtime):
    task = store.submit()
    say(runtime.run, "one", "two")
    cursor = store.ListTaskLog(task=task.id).entries[0].cursor
    watch = store.watch("WatchTaskLog", task=task.id, cursor=cursor)
    assert [entry.text for entry in next(watch).entries] == ["two"]
    runtime.run.fail("runtime_recovery")
    store.CancelTask(task=task.id)
    assert word(next(message for message in watch if word(message) == "cancelled")) == "cancelled"
    say(runtime.run, "last words")
    runtime.run.finish("stopped")
    assert [(e.attempt, e.text) for message in watch for e in message.entries] == [(2, "last words")]


def test_an_event_watch_resumes_with_no_gap_and_no_repeat(store):
    watch = store.watch("WatchEvents", filter={"kinds": ["RECORD_KIND_ISSUE"]})
    assert not next(watch).events
    first = store.file_issue()
    seen = next(watch)
    watch.close()
    second = store.file_issue()
    resumed = next(store.watch("WatchEvents", cursor=seen.cursor))
    assert [event.record_id for event in (*seen.events, *resumed.events)] == [first.id, second.id]


def test_events_are_paged_from_either_end(store):
    for _ in range(3):
        store.file_issue()
    events = list(store.ListEvents().events)
    first = store.ListEvents(newest_first=True, page_size=2)
    rest = store.ListEvents(newest_first=True, page_token=first.next_page_token)
    assert [*first.events, *rest.events] == events[::-1]


def test_runtimes_that_left_are_listed_last(store):
    for name in ("left-first", "left-last"):
        store.runtime(name).die()
    store.runtime("older")
    store.runtime("newer")
    first = store.ListRuntimes(page_size=3)
    rest = store.ListRuntimes(page_token=first.next_page_token)
    names = [runtime.name for runtime in (*first.runtimes, *rest.runtimes)]
    assert names == ["older", "newer", "left-last", "left-first"]


def test_revoking_a_token_ends_its_watch(store):
    token = store.CreateToken(token={"kind": "TOKEN_KIND_VIEWER"}).token
    watch = store.watch("WatchEvents", token.secret)
    next(watch)
    store.RevokeToken(token=token.id)
    with pytest.raises(Unauthenticated):
        next(watch)


def test_old_logs_and_events_are_trimmed_and_their_cursors_expire(store, runtime):
    task = store.submit()
    say(runtime.run, "old")
    runtime.run.complete()
    log_cursor = store.ListTaskLog(task=task.id).entries[0].cursor
    event_cursor = store.ListEvents().events[0].cursor
    newest = next(store.watch("WatchEvents")).cursor
    sweep(store, days=5)
    assert store.ListTaskLog(task=task.id).entries
    sweep(store, days=26)

    with pytest.raises(OutOfRange):
        next(store.watch("WatchTaskLog", task=task.id, cursor=log_cursor))
    with pytest.raises(OutOfRange):
        next(store.watch("WatchEvents", cursor=event_cursor))
    assert not next(store.watch("WatchEvents", cursor=newest)).events, "nothing after this one was lost"
    with pytest.raises(InvalidArgument):
        next(store.watch("WatchEvents", cursor="made up"))


def test_a_runtime_that_left_long_ago_is_forgotten_unless_files_wait_on_it(store, runtime):
    store.submit()
    runtime.run.start().report(unsaved={"message": "Too large."}).complete()
    runtime.silent = True
    store.runtime("b").die()
    sweep(store, days=8)
    assert [runtime.name for runtime in store.ListRuntimes().runtimes] == ["a"]


def test_a_checkpoint_comes_back_whole_and_serves_the_diffs(store, runtime):
    store.file_issue(assignee="coder")
    with pytest.raises(FailedPrecondition, match="No files"):
        store.GetDiff(issue="1")
    large = bytes(range(256)) * 5000
    checkpoint = runtime.run.upload({"empty": b"", "task.diff": b"small", "total.diff": large})
    task = runtime.run.complete(work=checkpoint.work).task

    download = store.watch("DownloadCheckpoint", RUNTIME, checkpoint_id=checkpoint.id, part="total.diff")
    assert b"".join(message.data for message in download) == large
    assert store.GetDiff(task=task.id).patch == b"small"
    first = store.GetDiff(issue="1")
    assert first.patch + store.GetDiff(issue="1", page_token=first.next_page_token).patch == large


@pytest.mark.parametrize(
    ("description", "error"),
    [
        ({"parts": [{"name": "a", "size": 4, "sha256": "0" * 64}]}, DataLoss),
        ({"parts": [{"name": "a", "size": 5}]}, DataLoss),
        ({"parts": []}, DataLoss),
        ({"parts": [{"name": "a", "size": 4 * 2**20}]}, ResourceExhausted),
        ({"work": {"runtime_id": "runtime-b"}}, FailedPrecondition),
    ],
)
def test_a_bad_upload_is_refused_and_leaves_nothing(store, runtime, description, error):
    task = store.submit()
    with pytest.raises(error):
        runtime.run.upload({"a": b"data"}, **description)
    assert not store.ListCheckpoints(task=task.id).checkpoints
    store.sweep()
    assert not store.database.read_now(lambda tx: tx.connection.execute(chunks.select()).all())


def test_a_successor_is_offered_the_last_two_checkpoints_and_a_stale_one_outranks_none(store, runtime):
    store.submit()
    lost, other = runtime.run.start(), store.runtime("b")
    ids = [lost.upload({"a": b"x"}).id for _ in range(3)]
    runtime.die()
    assert [checkpoint.id for checkpoint in other.run.files.checkpoints] == [ids[2], ids[1]]
    newer = other.run.start().upload({"a": b"y"})
    lost.upload({"a": b"z"})
    other.run.finish("released")
    assert other.run.files.checkpoints[0].id == other.run.task.work.checkpoint_id == newer.id


def test_work_that_is_not_stored_keeps_what_builds_on_it_on_its_runtime(store, runtime):
    issue = store.file_issue(assignee="coder")
    runtime.run.complete(work=work("1" * 40, checkpoint_id=""))
    store.runtime("b")
    runtime.die()
    assert (
        word(store.task(store.comment(issue, "@reviewer look").tasks[0]), "wait_reason") == "files_elsewhere"
    )
    with pytest.raises(FailedPrecondition, match="only on the runtime a"):
        store.GetDiff(issue="1")


def test_retention_keeps_the_checkpoints_that_open_work_can_need(store, runtime):
    def finish():
        store.sync()
        checkpoint = runtime.run.upload({"a": b"x"})
        runtime.run.complete(work=checkpoint.work)
        return checkpoint.id

    store.CreateChat(chat={"name": "chat", "agent": "coder"})
    kept, dropped = [], []
    for group in (dropped, kept):
        store.CreateComment(chat="chat", body="Hello.")
        group.append(finish())
        store.file_issue(assignee="coder")
        group.append(finish())
    store.ApproveIssue(issue="1")
    store.submit()
    dropped.append(finish())
    sweep(store, days=31)
    sweep(store, days=8)  # By then the warning about the approved issue's files has stood long enough.

    assert all(store.GetCheckpoint(checkpoint_id=checkpoint_id) for checkpoint_id in kept)
    for checkpoint_id in dropped:
        with pytest.raises(NotFound):
            store.GetCheckpoint(checkpoint_id=checkpoint_id)
