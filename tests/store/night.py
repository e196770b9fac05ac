"""Shorthand for the tests of issues that wait for each other."""

from tests.store.harness import word, work

CAPABLE = ["files", "foundations"]


def commit(name):
    """A made-up commit that a failing test shows by this name."""
    return name.encode().hex().ljust(40, "f")


def run_on(runtime, issue, agent=None):
    [run] = [run for run in runtime.runs if run.issue_id == issue.id and agent in (None, run.agent.name)]
    return run


def finish(runtime, issue, name, output="Done.", agent=None):
    """Have an issue's run end with the commit of this name, in a repository, and return the run."""
    run, files = run_on(runtime, issue, agent), work(commit(name))
    files["repositories"][0]["url"] = "https://example.com/app.git"
    run.start(f"session-{issue.number}")
    files["checkpoint_id"] = run.upload({"total.diff": b"+all\n"}, work=files | {"runtime_id": runtime.id}).id
    run.complete(output, work=files)
    return run


def approve(store, issue):
    store.ApproveIssue(issue=issue.id)
    store.sync()


def given(run):
    """The names of the commits that a run is to merge."""
    return [_name(each.commit) for each in run.files.inputs]


def built_on(run):
    """By issue number, the name of each foundation's commit, and that of the one which it replaces."""
    return {f.issue_number: (_name(f.work.commit), _name(f.replaced.commit)) for f in run.files.foundations}


def _name(hexadecimal):
    return bytes.fromhex(hexadecimal).rstrip(b"\xff").decode()


def running(store, runtime):
    """The numbers of the issues that run."""
    store.sync()
    return sorted(run.task.issue_number for run in runtime.runs)


def waits(store, issue):
    """The reason and the sentence of an issue's queued task."""
    [task] = store.tasks(issue=issue.id, statuses=["TASK_STATUS_QUEUED"])
    return word(task, "wait_reason"), task.wait_message
