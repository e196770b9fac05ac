"""Work follows its task, through real processes."""

import hashlib
import shutil

import pytest
import sqlalchemy

from taskyard.client import paged
from taskyard.task_store.queue.tables import chunks
from taskyard.v1 import repository_pb2, task_pb2, work_pb2
from tests.support.waiting import eventually

LEAVES_THREE_KINDS_OF_WORK = """
    session()
    if run == 1:
        write("committed.txt", "1")
        commit("Unpushed")
        write("greeting.txt", "edited")
        write("untracked.txt", "3")
        gate()
    note("status", git("status", "--porcelain").split())
    note("branch", git("branch", "--show-current"))
    note("subjects", git("log", "--format=%s").splitlines())
    write(f"run-{run}.txt", "done")
"""
UNCOMMITTED = ["M", "greeting.txt", "??", "untracked.txt"]


def start_issue(workspace, **repository):
    issue = workspace.create_issue(assignee="coder", repositories=[repository])
    return issue, workspace.tasks(issue=issue.id)[0]


def checkpoint_with(workspace, task, path):
    def find():
        request = work_pb2.ListCheckpointsRequest(task=task.id)
        checkpoints = paged(workspace.client.work.ListCheckpoints, request)
        return [c for c in checkpoints if path in [f.path for f in c.work.repositories[0].task_changes.files]]

    return eventually(find)[0]


def lose(runtime):
    runtime.kill()
    runtime.wait_for_descendants()
    shutil.rmtree(runtime.data_dir)
    shutil.rmtree(runtime.home)


def notices(workspace, task):
    return "\n".join(entry.text for entry in workspace.log(task.id))


def test_an_edit_a_new_file_and_a_commit_survive_a_restart_and_a_follow_up(workspace):
    script = workspace.agent("coder", LEAVES_THREE_KINDS_OF_WORK)
    project, runtime = workspace.repository(), workspace.runtime()
    issue, _ = start_issue(workspace, url=str(project))
    script.wait_at()
    runtime.restart()
    workspace.settled(issue.id)
    workspace.cli("issue", "comment", issue.id, "And one more thing.")
    follow_up = workspace.finished(workspace.tasks(issue=issue.id)[1].id)

    _, retry, last = script.runs
    assert retry.notes["status"] == UNCOMMITTED
    assert "Unpushed" in last.notes["subjects"]
    branch = follow_up.work.repositories[0].branch
    assert retry.notes["branch"] == last.notes["branch"] == branch
    assert project.show(branch, "greeting.txt") == "edited"
    assert {"committed.txt", "untracked.txt", "run-2.txt", "run-3.txt"} <= set(project.files(branch))


def test_a_machine_is_lost_for_good_and_another_continues(make_cluster):
    workspace = make_cluster().workspace()
    script = workspace.agent("coder", LEAVES_THREE_KINDS_OF_WORK)
    a = workspace.runtime("a")
    _, task = start_issue(workspace, url=str(workspace.repository()))
    checkpoint_with(workspace, task, "untracked.txt")
    lose(a)
    b = workspace.runtime("b")

    task = workspace.finished(task.id)
    first, second = script.runs
    assert task.status == task_pb2.TASK_STATUS_COMPLETED
    assert (second.notes["status"], second.notes["subjects"][0]) == (UNCOMMITTED, "Unpushed")
    assert second.cwd.startswith(str(b.data_dir))
    assert second.resumed == f"session-{first.task_id}-1"
    assert " ago in attempt 1" in notices(workspace, task)
    assert workspace.client.diff(task=task.id)[1].count(b"diff --git") == 4


def test_a_runtime_that_is_told_to_stop_hands_over_everything_at_no_cost(make_cluster):
    workspace = make_cluster(checkpoint_interval="1h", offline_after="45s", drain_timeout="100ms").workspace()
    script = workspace.agent(
        "coder", "note('found', read('log')); write('log', (read('log') or '') + str(run)); gate()"
    )
    task = workspace.submit()
    for count, name in enumerate("ab", 1):  # more hand-overs than a task has retries
        runtime = workspace.runtime(name)
        script.wait_at(count=count)
        assert runtime.terminate() == 0
        shutil.rmtree(runtime.data_dir)
    script.open()
    workspace.runtime("c")

    task = workspace.finished(task.id)
    assert [run.notes["found"] for run in script.runs] == [None, "1", "12"]
    released, completed = task_pb2.ATTEMPT_STATUS_RELEASED, task_pb2.ATTEMPT_STATUS_COMPLETED
    assert [attempt.status for attempt in task.attempts] == [released, released, completed]


def test_a_checkpoint_that_rots_in_the_store_is_refused_and_the_one_before_used(workspace):
    script = workspace.agent(
        "coder",
        """
        if run == 1:
            write("older", "1"); gate("one"); write("newer", "2"); gate("two")
        note("files", sorted(os.listdir()))
        """,
    )
    a, task = workspace.runtime("a"), workspace.submit()
    checkpoint_with(workspace, task, "older")
    script.open("one")
    bundle = checkpoint_with(workspace, task, "newer").parts[0]
    a.kill()
    a.wait_for_descendants()
    shutil.rmtree(a.data_dir / "files")
    with workspace.cluster.transaction() as transaction:
        database = transaction.connection
        stored = database.scalars(sqlalchemy.select(chunks.c.data).where(chunks.c.part == bundle.name))
        [data] = {data for data in stored if hashlib.sha256(data).hexdigest() == bundle.sha256}
        database.execute(chunks.update().where(chunks.c.data == data).values(data=data[::-1]))
    a.start()

    assert workspace.finished(task.id).status == task_pb2.TASK_STATUS_COMPLETED
    assert script.runs[1].notes["files"] == ["older"]
    assert "is corrupt" in notices(workspace, task)


@pytest.mark.parametrize("why", ["larger than the limit", "allows no checkpoints"])
def test_work_that_cannot_be_stored_waits_for_its_runtime_and_completes(make_cluster, why):
    workspace = make_cluster(
        max_checkpoint_size="64KiB", offline_after="45s", drain_timeout="100ms"
    ).workspace()
    script = workspace.agent(
        "coder",
        """
        if run == 1:
            write("big", os.urandom(100_000).hex()); gate()
        result(str(len(read("big"))))
        """,
    )
    repository = {"name": "project", "url": str(workspace.repository()), "no_checkpoints": "allows" in why}
    workspace.client.repositories.CreateRepository(
        repository_pb2.CreateRepositoryRequest(repository=repository)
    )
    a = workspace.runtime("a")
    _, task = start_issue(workspace, name="project")
    script.wait_at()
    eventually(lambda: why in workspace.task(task.id).unsaved_message)
    workspace.runtime("b")
    a.terminate()
    eventually(lambda: workspace.task(task.id).wait_reason == task_pb2.WAIT_REASON_FILES_ELSEWHERE)
    a.start()

    task = workspace.finished(task.id)
    assert (task.status, task.output) == (task_pb2.TASK_STATUS_COMPLETED, "200000")
    assert [attempt.runtime_name for attempt in task.attempts] == ["a", "a"]
    assert not task.work.checkpoint_id
