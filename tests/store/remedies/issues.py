"""Issues whose work has stopped, and their branches."""

from taskyard.core.remedies import Remedy
from tests.store.harness import word, work
from tests.store.remedies import saved, scenario
from tests.support.repository import Repository

TWO = "2" * 40


@scenario(Remedy.CONTINUE_ISSUE)
def crashed(store, runtime, cli):
    store.file_issue(assignee="coder")
    run = runtime.run.start("s1")
    run.fail(cause="crash", work=saved(run))
    yield cli("inbox list")
    assert (runtime.run.session_id, runtime.run.files.line_id) == ("s1", run.files.line_id)
    assert not store.inbox()


@scenario(Remedy.CONTINUE_ISSUE)
def cancelled_workflow(store, runtime, cli):
    store.run_workflow([{"id": "build"}])
    made = saved(runtime.run.start("s1"))
    printed = cli("issue cancel 1")
    runtime.run.finish("stopped", work=made)
    yield printed
    assert runtime.run.session_id == "s1"


@scenario(Remedy.CONTINUE_TASK)
def crashed_mention(store, runtime, cli):
    store.comment(store.file_issue(), "@reviewer look")
    runtime.run.start("s1").fail(work=saved(runtime.run))
    yield cli("inbox list")
    assert (runtime.run.agent.name, runtime.run.session_id) == ("reviewer", "s1")
    assert not store.inbox()


@scenario(Remedy.CONTINUE_OVER_CAP)
def capped(store, runtime, cli):
    store.file_issue(assignee="coder", budget={"tokens": 10, "tasks": 1})
    made = saved(runtime.run.start("s1"))
    runtime.run.report(usage={"input_tokens": 25}).finish("stopped", work=made)
    yield cli("inbox list")
    assert runtime.run.session_id == "s1"
    assert not store.inbox()


@scenario(Remedy.CONTINUE_OVER_CAP)
def capped_workflow(store, runtime, cli):
    store.run_workflow([{"id": "build"}], issue={"budget": {"cost_usd": 1}})
    made = saved(runtime.run.start("s1"))
    runtime.run.report(usage={"cost_usd": 1}).finish("stopped", work=made)
    yield cli("inbox list")
    assert runtime.run.session_id == "s1"
    assert not store.inbox()


@scenario(Remedy.CANCEL_ISSUE)
def left_running(store, runtime, cli):
    # `run` prints this on Ctrl-C, which tests/flows/test_cli_work.py shows with a real signal.
    store.file_issue(assignee="coder")
    saved(runtime.run)
    yield Remedy.CANCEL_ISSUE.command(issue=1)
    assert word(runtime.run.task) == "cancelled"


@scenario(Remedy.READ_LOG)
def failed_lone_task(store, runtime, cli):
    store.submit()
    runtime.run.start().report(log={"entries": [{"kind": "LOG_KIND_STDERR", "text": "No such file."}]}).fail()
    printed = []
    yield cli("inbox list"), lambda words: printed.append(cli(words))
    assert "No such file." in printed[0]


def _talk_in_circles(runtime):
    while runtime.runs:
        runtime.run.complete("@coder and @reviewer again")


@scenario(Remedy.RESTART_CHAIN)
def stopped_chain(store, runtime, cli):
    store.comment(store.file_issue(), "@coder start")
    _talk_in_circles(runtime)
    yield cli("inbox list")
    assert runtime.runs
    assert not store.inbox()


@scenario(Remedy.RESTART_CHAT_CHAIN)
def stopped_chain_in_a_chat(store, runtime, cli):
    cli("chat create team")
    cli("chat send team '@coder start'")
    _talk_in_circles(runtime)
    yield cli("inbox list")
    assert runtime.runs
    assert not store.inbox()


@scenario(Remedy.TAKE_BRANCH)
def work_before_a_rerun(store, runtime, cli):
    issue = store.file_issue(assignee="coder")
    first = runtime.run.start("s1").complete(work=saved(runtime.run))
    printed = cli("issue rerun 1")
    runtime.run.complete(work=work(TWO))
    yield printed
    assert store.issue(issue).work.commit == first.task.work.commit
    assert (runtime.run.files.line_id, list(runtime.run.files.inputs)) == (first.files.line_id, [])


@scenario(Remedy.SHOW_BRANCH)
def work_that_a_rerun_set_aside(store, runtime, cli):
    store.file_issue(assignee="coder")
    runtime.run.complete(work=saved(runtime.run))
    cli("issue rerun 1")
    printed = []
    yield cli("issue diff 1", code=1), lambda words: printed.append(cli(words))
    assert "+all" in printed[0]


def in_review_in_a_repository(store, runtime, folder):
    """An issue whose only copy is a bundle in the store. Returns a clone, which lacks the work."""
    project, clone = Repository(folder / "project"), Repository(folder / "clone", files={})
    clone.git("pull", "--quiet", project, "main")
    base, head = project.git("rev-parse", "HEAD"), project.commit({"greeting.txt": "hi\n"})
    project.git("update-ref", "refs/taskyard/work", head)
    project.git("bundle", "create", "--quiet", folder / "bundle", f"{base}..refs/taskyard/work")
    made = work(head, start=base) | {"runtime_id": runtime.id}
    made["repositories"][0] |= {"url": "https://git.example/app.git", "base_commit": base}
    made["repositories"][0] |= {"branch": "taskyard/1", "base_branch": "main", "bundle_part": "app.bundle"}
    for name, value in (("user.name", "User"), ("user.email", "user@example.invalid")):
        clone.git("config", name, value)
    store.file_issue(assignee="coder")
    checkpoint = runtime.run.start().upload({"app.bundle": (folder / "bundle").read_bytes()}, work=made)
    runtime.run.complete(work=made | {"checkpoint_id": checkpoint.id})
    return clone


@scenario(Remedy.MERGE_ISSUE)
def approved_and_unmerged(store, runtime, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(clone := in_review_in_a_repository(store, runtime, tmp_path))
    yield cli("issue approve 1")
    assert clone.show("main", "greeting.txt") == "hi"
    assert not store.ListIssues(filter={"unmerged": True}).issues


@scenario(Remedy.CHECK_OUT_BRANCH)
def about_to_expire(store, runtime, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(clone := in_review_in_a_repository(store, runtime, tmp_path))
    store.ApproveIssue(issue="1")
    store.wait(29 * 86400)
    store.sweep()
    yield cli("inbox list")
    assert clone.show("taskyard/1", "greeting.txt") == "hi"
