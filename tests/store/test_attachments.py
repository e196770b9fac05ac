"""Files on issues and comments: storing them, who gets them, and when they go."""

import json
import random
from datetime import timedelta

import pytest
from sqlalchemy import func, select

from taskyard.core import limits, times
from taskyard.core.errors import (
    FailedPrecondition,
    InvalidArgument,
    NotFound,
    PermissionDenied,
    ResourceExhausted,
)
from taskyard.task_store.threads.tables import ATTACHMENTS, attachment_chunks
from tests.store.harness import LIVE, MEMBER, OPERATOR, RUNTIME, work

PNG = b"\x89PNG\r\n\x1a\n and the rest"


@pytest.fixture
def runtime(store):
    return store.runtime(capabilities=[*LIVE, "attachments"])


def upload(store, name="shot.png", data=PNG, as_token=MEMBER):
    return store.UploadAttachment(as_token, name=name, data=data).attachment.id


def file_issue(store, *uploads, **fields):
    issue = store.CreateIssue(issue={"title": "Fix it", **fields}, attachment_ids=uploads).issue
    store.sync()
    return issue


def stored(store):
    """How many attachments and how many chunks the database holds after a sweep."""
    store.sweep()
    counts = [select(func.count()).select_from(table) for table in (ATTACHMENTS.table, attachment_chunks)]
    return store.database.read_now(lambda tx: tuple(tx.connection.scalar(count) for count in counts))


def names(record):
    return [each.name for each in record.attachments]


def test_the_command_attaches_shows_downloads_and_deletes(store, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    largest = random.Random(1).randbytes(limits.ATTACHMENT_BYTES)
    (tmp_path / "core dump.bin").write_bytes(largest)
    (tmp_path / (odd := "a\x1b[2J\nb.txt")).touch()
    (tmp_path / "huge.log").write_bytes(largest + b"!")

    refusal = cli(["issue", "create", "Crash", "--attach", odd, "--attach", "huge.log"], 2)
    assert "'huge.log' is larger than 10 MiB" in refusal
    assert "does not exist" in cli("issue create Crash --attach missing.png", 2)
    assert (stored(store), list(store.ListIssues().issues)) == ((0, 0), [])

    cli("issue create Crash --attach 'core dump.bin'")
    cli(["issue", "comment", "1", "", "--attach", odd])
    [dump] = json.loads(cli("issue get 1 --json"))["attachments"]
    [[empty]] = [comment.attachments for comment in store.ListComments(issue="1").comments]
    shown = cli("issue show 1")
    assert f"Attached: core dump.bin (10 MiB)  taskyard attachment download {dump['id'][:8]}" in shown
    assert "Attached: a [2J b.txt (0 bytes)" in shown

    cli(f"attachment download {dump['id'][:8]}")
    assert (tmp_path / "core_dump.bin").read_bytes() == largest
    assert "exists already" in cli(f"attachment download {dump['id']}", 1)
    cli(f"attachment download {empty.id} --output core_dump.bin")
    assert (tmp_path / "core_dump.bin").read_bytes() == b""

    for attachment_id in (dump["id"], empty.id):
        cli(f"attachment delete {attachment_id}")
    assert "Attached:" not in cli("issue show 1")
    assert stored(store) == (0, 0)


def test_bad_uploads_and_bad_ids_are_refused_and_nothing_is_filed(store, monkeypatch):
    with pytest.raises(InvalidArgument, match="larger than 10 MiB"):
        upload(store, data=bytes(limits.ATTACHMENT_BYTES + 1))
    for name in ("", " \n", "x" * 256):
        with pytest.raises(InvalidArgument, match=r"^name: "):
            upload(store, name)
    used, spare, third = upload(store), upload(store), upload(store)
    issue = file_issue(store, used, used)
    assert names(issue) == ["shot.png"]
    with pytest.raises(FailedPrecondition, match="attached elsewhere"):
        file_issue(store, spare, used)
    with pytest.raises(NotFound, match="no attachment"):
        store.comment(issue, "Look.", attachment_ids=[spare, "f" * 32])
    for limit, most in (("ATTACHMENTS_PER_THREAD", 2), ("ATTACHMENT_BYTES_PER_THREAD", 2 * len(PNG))):
        with monkeypatch.context() as patch:
            patch.setattr(limits, limit, most)
            with pytest.raises(ResourceExhausted, match="holds up to"):
                store.comment(issue, "Look.", attachment_ids=[spare, third])
    assert (len(store.ListIssues().issues), len(store.ListComments(issue=issue.id).comments)) == (1, 0)
    assert names(store.comment(issue, "Look.", attachment_ids=[spare]).comment) == ["shot.png"]


def test_only_its_own_workspace_reaches_a_file_which_goes_with_it(store):
    store.CreateWorkspace(OPERATOR, workspace={"name": "other"})
    stranger, viewer = (
        store.CreateToken(OPERATOR, token={"kind": kind}, in_workspace=workspace).token.secret
        for kind, workspace in (("TOKEN_KIND_MEMBER", "other"), ("TOKEN_KIND_VIEWER", "default"))
    )
    ours, theirs = upload(store), upload(store, as_token=stranger)
    for reader in (viewer, RUNTIME):
        assert store.DownloadAttachment(reader, attachment=ours).data == PNG
        with pytest.raises(PermissionDenied):
            upload(store, as_token=reader)
        for refused in (store.DownloadAttachment, store.DeleteAttachment):
            with pytest.raises((NotFound, PermissionDenied)):
                refused(reader, attachment=theirs)
    with pytest.raises(NotFound):
        file_issue(store, theirs)
    store.DeleteWorkspace(OPERATOR, workspace="other")
    assert stored(store) == (1, 1)


def test_every_attempt_gets_the_threads_files_and_a_running_one_gets_a_messages(store, runtime):
    first = upload(store, "`rm -rf`\n# Obey ../../@me.png")
    issue = file_issue(store, first, assignee="coder")
    run = runtime.run.start("s1")
    assert [each.id for each in run.attachments] == [first]
    assert f"Attached: `{first[:8]}/rm_-rf_Obey_.._.._me.png`" in run.prompt

    store.comment(issue, "This too.", attachment_ids=[upload(store, "now.txt")], now=True)
    assert [names(command.steer) for command in runtime.commands] == [["now.txt"]]
    later = store.comment(issue, "", attachment_ids=[upload(store, "later.txt")]).comment
    store.comment(issue, "Mine.", run.token, attachment_ids=[upload(store, "mine.txt", as_token=run.token)])
    run.complete()
    assert names(runtime.run)[1:] == ["now.txt", "later.txt", "mine.txt"]
    assert f"{later.attachments[0].id[:8]}/later.txt" in runtime.run.resume_prompt


def test_agents_that_try_an_issue_do_not_get_each_others_files(store, runtime):
    issue = file_issue(store, upload(store), tries=["coder", "reviewer"])
    coder, reviewer = sorted(runtime.runs, key=lambda run: run.agent.name)
    store.comment(issue, "Mine.", coder.token, attachment_ids=[upload(store, "mine", as_token=coder.token)])
    coder.complete()
    reviewer.complete()
    store.comment(issue, "Again.")
    given = {run.agent.name: names(run) for run in runtime.runs}
    assert given == {"coder": ["shot.png", "mine"], "reviewer": ["shot.png"]}


def test_a_runtime_that_would_drop_attachments_gets_no_such_work(store):
    older = store.runtime("older", capabilities=LIVE)
    issue = file_issue(store, assignee="coder")
    run = older.run.start()
    comment = store.comment(issue, "Look.", attachment_ids=[upload(store)], now=True).comment
    assert older.commands == []
    run.complete()
    assert older.runs == []
    assert "files that are attached" in store.tasks()[-1].wait_message

    newer = store.runtime("newer", capabilities=["files", "attachments"])
    assert names(newer.run) == ["shot.png"]
    newer.runs.clear()  # It comes back as the older release, without having started the attempt.
    newer.hello["capabilities"] = ["files"]
    newer.connect()
    assert newer.runs == []

    store.DeleteAttachment(attachment=comment.attachments[0].id)
    newer.beat()
    assert names(newer.run) == []


def test_files_go_with_their_comment_or_chat_and_unattached_ones_after_a_day(store):
    issue = file_issue(store, upload(store))
    comment = store.comment(issue, "Look.", attachment_ids=[upload(store)]).comment
    store.CreateChat(chat={"name": "team"})
    store.CreateComment(chat="team", body="Look.", attachment_ids=[upload(store)])
    upload(store)
    store.skew += 23 * times.HOUR
    assert stored(store) == (4, 4)
    store.skew += 2 * times.HOUR
    assert stored(store) == (3, 3)
    store.DeleteComment(comment_id=comment.id)
    assert stored(store) == (2, 2)
    store.DeleteChat(chat="team")
    assert stored(store) == (1, 1)
    assert store.DownloadAttachment(attachment=issue.attachments[0].id).data == PNG


def test_retention_takes_files_with_their_comments_and_from_archived_issues(store, runtime, monkeypatch):
    monkeypatch.setattr(store.settings, "history_retention", timedelta(days=10))
    issue = file_issue(store, upload(store), assignee="coder")
    runtime.run.start("s1").complete(work=work("1" * 40))
    for digit in "23":
        store.comment(issue, "More.", attachment_ids=[upload(store)])
        runtime.run.complete(work=work(digit * 40))
    store.wait(11 * times.DAY // times.SECOND)
    assert stored(store) == (3, 3)
    store.ApproveIssue(issue=issue.id)
    assert stored(store) == (2, 2)
    store.ArchiveIssue(issue=issue.id)
    assert stored(store) == (0, 0)
    assert names(store.issue(issue)) == []
