"""Who holds an issue, what its agents wait for meanwhile, and what they are given afterwards."""

import asyncio
import hashlib

import pytest

from taskyard.core.errors import DataLoss, FailedPrecondition, InvalidArgument, ResourceExhausted
from tests.store.harness import MEMBER, word, work
from tests.store.team import add_person
from tests.store.test_rewinding import ONE, TWO, part, stored


def upload(store, as_token=MEMBER, session=b"longer", sent=None):
    described = {"name": "session", "size": len(session), "sha256": hashlib.sha256(session).hexdigest()}
    checkpoint = {
        "work": work(TWO, start=ONE),
        "parts": [described],
        "session_id": "s1",
        "provider": "claude",
    }
    pieces = asyncio.Queue()
    for piece in ({"issue": "1", "checkpoint": checkpoint}, {"data": sent or session[:100]}, None):
        pieces.put_nowait(piece)
    return store.UploadHandBack(as_token, pieces=pieces).upload_id


def take(store, as_token=MEMBER, clone="laptop:/app"):
    issue = store.TakeIssue(as_token, issue="1", clone=clone).issue
    store.sync()
    return issue


def hand_back(store, as_token=MEMBER, **fields):
    answer = store.HandBackIssue(as_token, issue="1", **fields)
    store.sync()
    return answer


@pytest.fixture
def in_review(store, runtime):
    issue = store.file_issue(assignee="coder")
    runtime.run.complete(work=stored(runtime.run, ONE))
    return issue


def test_a_running_agent_is_stopped_held_off_and_goes_on_from_the_holders_work(store, runtime, cli):
    ann, issue = add_person(store, "ann"), store.file_issue(assignee="coder")
    made = stored(run := runtime.run, ONE)

    take(store, ann)

    assert not store.GetTakenWork(issue="1").ready
    run.finish("stopped", work=made)
    found = store.GetTakenWork(issue="1")
    assert (found.ready, found.files.id, found.session.id) == (
        True,
        made["checkpoint_id"],
        made["checkpoint_id"],
    )
    store.comment(issue, "Mind the cache.")
    store.comment(issue, "@reviewer look")
    store.wait(3600)
    assert (runtime.runs, store.inbox(), store.issue(issue).settled) == ([], [], True)
    assert (word(run.task, "wait_reason"), word(run.task.attempts[0])) == ("taken_over", "released")
    for command in ("issue get 1", "issue list", "status"):
        assert "held by ann, in laptop:/app" in " ".join(cli(command).split())

    answer = hand_back(store, ann, upload_id=upload(store, ann), note="I fixed the parser.")

    [sequel] = [each for each in runtime.runs if each.agent.name == "coder"]
    latest = sequel.files.checkpoints[0]
    assert (sequel.attempt.task_id, sequel.session_id) == (answer.task.id, "s1")
    assert (sequel.files.line_id, sequel.files.continue_local) == (run.files.line_id, False)
    assert (latest.work.commit, part(store, latest, "session")) == (TWO, b"longer")
    assert all(text in sequel.resume_prompt for text in ("I fixed the parser.", "Mind the cache.", "handed"))
    sequel.complete(work=work(TWO, start=TWO))
    assert (word(store.issue(issue)), store.issue(issue).work.commit) == ("review_pending", TWO)


def test_a_lost_runtime_gives_its_last_checkpoint_and_cannot_undo_the_hand_back(store, runtime):
    store.file_issue(assignee="coder")
    made = stored(run := runtime.run, ONE)
    take(store)
    runtime.die()
    assert store.GetTakenWork(issue="1").files.id == made["checkpoint_id"]
    hand_back(store, upload_id=upload(store))

    runtime.silent = False
    runtime.connect()
    run.complete(work=stored(run, "3" * 40))

    assert (runtime.run.files.continue_local, runtime.run.files.checkpoints[0].work.commit) == (False, TWO)


def test_handing_back_no_changes_resumes_the_same_task(store, runtime):
    store.file_issue(assignee="coder")
    made = stored(run := runtime.run, ONE)
    take(store)
    run.finish("stopped", work=made)
    hand_back(store)
    assert (runtime.run.attempt.task_id, runtime.run.session_id) == (run.attempt.task_id, "s1")


def test_what_another_agent_has_added_to_the_result_is_taken_with_the_assignees_session(
    store, runtime, in_review
):
    session = store.issue(in_review).work.checkpoint_id
    store.comment(in_review, "@reviewer tidy it")
    runtime.run.complete(work=stored(runtime.run, TWO, start=ONE))
    take(store)
    found = store.GetTakenWork(issue="1")
    assert (found.files.work.commit, found.session.id) == (TWO, session)


def test_what_another_holds_is_refused_but_its_owner_can_release_it(store, runtime):
    ann, bob, eve = (add_person(store, name) for name in ("ann", "bob", "eve"))
    store.file_issue(assignee="coder", owner="eve")
    first = runtime.run.complete(work=stored(runtime.run, ONE)).task
    take(store, ann)
    for refused in (
        lambda: take(store, bob),
        lambda: hand_back(store, bob),
        lambda: upload(store, eve),
        lambda: store.ApproveIssue(bob, issue="1"),
        lambda: store.RerunIssue(ann, issue="1"),
        lambda: store.AssignIssue(bob, issue="1", agent="reviewer"),
        lambda: store.RewindIssue(bob, issue="1", task_id=first.id),
    ):
        with pytest.raises(FailedPrecondition, match="held by ann, in laptop:/app") as refusal:
            refused()
        assert refusal.value.reason == "TAKEN_OVER"

    assert not hand_back(store, eve).HasField("task")

    assert take(store, bob).takeover.holder.person == "bob"


def test_only_the_latest_clone_hands_back(store, in_review):
    first = take(store).takeover.id
    stale = upload(store)
    assert take(store).takeover.id == first
    take(store, clone="desktop:/app")
    with pytest.raises(FailedPrecondition, match=r"taken again, by .*, in desktop:/app"):
        hand_back(store, upload_id=stale)


def test_a_bad_upload_changes_nothing(store, in_review):
    take(store)
    with pytest.raises(DataLoss):
        upload(store, sent=b"broken")
    with pytest.raises(ResourceExhausted, match="over the limit"):
        upload(store, session=bytes(4 * 2**20))
    with pytest.raises(InvalidArgument, match="no such finished upload"):
        hand_back(store, upload_id="0" * 32)
    issue = store.issue(in_review)
    assert (issue.HasField("takeover"), issue.work.commit) == (True, ONE)


def test_what_has_ended_or_not_begun_cannot_be_taken(store, runtime, in_review):
    with pytest.raises(FailedPrecondition, match="Nobody holds issue 1"):
        hand_back(store)
    store.ApproveIssue(issue="1")
    with pytest.raises(FailedPrecondition, match="is completed, so it cannot be taken"):
        take(store)
    store.RerunIssue(issue="1")
    store.sync()
    take(store)
    assert not store.ArchiveIssue(issue="1").issue.HasField("takeover")
    with pytest.raises(FailedPrecondition, match="is archived"):
        take(store)

    store.agent("idle", paused=True)
    store.file_issue(assignee="idle")
    store.file_issue()
    store.run_workflow([{"id": "build"}])
    for number, words in (("2", "has not begun"), ("3", "no assignee"), ("4", "has a workflow")):
        with pytest.raises(FailedPrecondition, match=words):
            store.TakeIssue(issue=number)


def test_the_files_are_given_only_when_every_agent_has_stopped(store, runtime, in_review):
    store.comment(in_review, "@reviewer tidy it")
    made = stored(run := runtime.run, TWO, start=ONE)
    take(store)
    assert not store.GetTakenWork(issue="1").ready
    run.complete(work=made)
    assert store.GetTakenWork(issue="1").files.work.commit == TWO


@pytest.mark.parametrize("agent", ["coder", "reviewer"])
def test_work_that_arrives_after_the_take_is_merged_or_named(store, runtime, in_review, agent):
    store.comment(in_review, f"@{agent} tidy it")
    run = runtime.run.start("s1")
    take(store)
    runtime.die()
    assert store.GetTakenWork(issue="1").files.work.commit == ONE
    runtime.silent = False
    runtime.connect()
    run.complete(work=stored(run, late := "3" * 40, start=ONE))

    hand_back(store, upload_id=upload(store))

    said = " ".join(each.body for each in store.ListComments(issue="1").comments)
    assert [each.commit for each in runtime.run.files.inputs] == [late] * (agent == "reviewer")
    assert (f"taskyard task diff {run.task.id[:8]}" in said) == (agent == "coder")
