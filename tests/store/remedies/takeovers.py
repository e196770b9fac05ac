"""Issues that several agents have tried, that were rewound, or that a person holds."""

from taskyard.core.remedies import Remedy
from tests.store.remedies import saved, scenario
from tests.store.remedies.issues import in_review_in_a_repository
from tests.store.test_rewinding import stored


@scenario(Remedy.COMPARE_TRIES)
def tried_by_two(store, runtime, cli):
    store.file_issue(tries=["coder", "reviewer"])
    while runtime.runs:
        runtime.runs[0].complete("My way.", work=saved(runtime.runs[0]))
    printed = []
    yield cli("inbox list"), lambda words: printed.append(cli(words))
    assert printed[0].count("My way.") == 2


@scenario(Remedy.PICK_TRY)
def compared(store, runtime, cli):
    issue = store.file_issue(tries=["coder", "reviewer"])
    while runtime.runs:
        runtime.runs[0].complete(work=saved(runtime.runs[0]))
    yield cli("issue wait 1")
    assert store.issue(issue).assignee == "coder"


@scenario(Remedy.UNDO_REWIND)
def rewound(store, runtime, cli):
    issue, made = store.file_issue(assignee="coder"), []
    for head in ("1" * 40, "2" * 40):
        made.append(runtime.run.complete(work=stored(runtime.run, head)))
        store.comment(issue, "More.")
    yield cli(f"issue rewind 1 --to {made[0].task.id}")
    assert store.issue(issue).work.commit == "2" * 40


@scenario(Remedy.HAND_BACK)
def held(store, runtime, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(in_review_in_a_repository(store, runtime, tmp_path))
    yield cli("issue take 1")
    assert "Add a test." in runtime.run.prompt


@scenario(Remedy.RELEASE_ISSUE)
def held_in_a_clone_that_is_gone(store, runtime, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(in_review_in_a_repository(store, runtime, tmp_path))
    store.TakeIssue(issue="1", clone="laptop:/app")
    yield cli("issue hand-back 1", code=1)
    assert not store.GetIssue(issue="1").issue.HasField("takeover")
