"""Repositories, reruns and clean-up, through real processes."""

from pathlib import Path

from taskyard.v1 import issue_pb2, repository_pb2, task_pb2
from tests.support.waiting import eventually


def test_a_task_sets_up_and_changes_several_repositories(workspace):
    workspace.agent("coder", "write('app/a.txt', read('library/build/made')); write('library/b.txt', 'b')")
    app, library = workspace.repository("app"), workspace.repository("library")
    registered = {"name": "library", "url": str(library), "setup": "mkdir build && echo made > build/made"}
    workspace.client.repositories.CreateRepository(
        repository_pb2.CreateRepositoryRequest(repository=registered)
    )
    workspace.runtime()

    task = workspace.finished(workspace.submit(repositories=[{"url": str(app)}, {"name": "library"}]).id)
    branch = task.work.repositories[0].branch
    assert (app.show(branch, "a.txt"), library.show(branch, "b.txt")) == ("made", "b")
    _, patch = workspace.client.diff(task=task.id)
    assert [line for line in patch.splitlines() if b"+++" in line] == [
        b"+++ b/app/a.txt",
        b"+++ b/library/b.txt",
    ]


def test_a_path_that_is_no_repository_fails_its_task_alone(workspace):
    script = workspace.agent()
    workspace.runtime(slots=1)
    task = workspace.finished(workspace.submit(repositories=[{"url": str(workspace.programs)}]).id)

    assert task.failure_cause == task_pb2.FAILURE_CAUSE_REPOSITORY
    assert f"Cannot fetch {workspace.programs}" in task.failure_message
    assert not script.runs
    assert workspace.finished(workspace.submit().id).status == task_pb2.TASK_STATUS_COMPLETED


def test_a_rerun_starts_from_the_files_before_the_task_that_it_replaces(workspace):
    script = workspace.agent(
        "coder", "write(f'run-{run}', 'x'); result(' '.join(git('ls-files', 'run-*').split()))"
    )
    project = workspace.repository()
    workspace.runtime()
    issue = workspace.create_issue(assignee="coder", repositories=[{"url": str(project)}])
    workspace.settled(issue.id)
    workspace.cli("issue", "comment", issue.id, "More, please.")
    rejected = workspace.finished(workspace.tasks(issue=issue.id)[1].id)
    rerun = workspace.finished(
        workspace.client.issues.RerunIssue(issue_pb2.RerunIssueRequest(issue=issue.id)).task.id
    )

    assert (rerun.output, script.runs[2].resumed) == ("run-1", "")
    kept = project.files(rerun.work.repositories[0].branch)
    assert [name for name in kept if name.startswith("run-")] == ["run-1", "run-3"]
    assert project.git("branch", "--contains", rejected.work.commit)
    assert b"run-2" in workspace.client.diff(task=rejected.id)[1]


def test_the_next_attempt_mends_a_lock_and_a_stale_link(workspace):
    script = workspace.agent(
        "coder",
        """
        if attempt == 1:
            write("draft", "kept")
            write(git("rev-parse", "--git-dir") + "/index.lock", "")
            write(".git", "gitdir: /gone")
            gate()
        commit("By the agent")
        """,
    )
    project, runtime = workspace.repository(), workspace.runtime()
    task = workspace.submit(repositories=[{"url": str(project)}])
    script.wait_at()
    runtime.restart()

    commit = workspace.finished(task.id).work.commit
    assert (project.git("log", "-1", "--format=%s", commit), project.show(commit, "draft")) == (
        "By the agent",
        "kept",
    )


def test_clean_up_removes_only_what_is_saved_or_ignored(workspace):
    script = workspace.agent(
        "coder", "write('node_modules/module.js', 'x'); write('work', 'x'); commit('Work')"
    )
    project = workspace.repository(files={"dist/page.html": "tracked", ".gitignore": "node_modules/\n"})
    bare = workspace.folder / "private.git"
    project.git("clone", "--quiet", "--bare", ".", bare)
    private = {"name": "private", "url": str(bare), "no_checkpoints": True}
    workspace.client.repositories.CreateRepository(repository_pb2.CreateRepositoryRequest(repository=private))
    runtime = workspace.runtime(keep_files="1ms")
    for url in (project, bare):
        workspace.finished(workspace.submit(repositories=[{"url": str(url)}]).id)
    runtime.restart()  # it cleans up as it starts

    eventually(lambda: "has work that is not saved anywhere else" in runtime.log)
    saved, unsaved = (Path(run.cwd) for run in script.runs)
    assert not saved.exists()
    assert sorted(path.name for path in unsaved.iterdir()) == [".git", ".gitignore", "dist", "work"]
