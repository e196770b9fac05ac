"""A repository's settings reach only runtimes that honour them."""

import pytest

from taskyard.core.errors import InvalidArgument

URL = "https://example.com/app.git"
COMMIT = "c0ffee" * 6 + "abcd"


def register(store, **settings):
    store.Apply(documents=[{"repository": {"name": "app", "url": URL, **settings}}])
    store.sync()


def test_a_task_waits_for_a_runtime_that_can_sign(store):
    register(store, sign=True, copy_files=["./.env"])
    old = store.runtime("old")
    task = store.submit(repositories=[{"url": URL}])
    assert store.task(task).wait_message.endswith("On old: Upgrade Taskyard.")
    store.runtime("keyless", capabilities=["files", "copy_files"], capability_remedies={"sign": "Add a key."})
    assert store.task(task).wait_message == "No suitable runtime can sign commits. On keyless: Add a key."

    able = store.runtime("able", capabilities=["files", "copy_files", "sign"])

    (given,) = able.run.assignment.files.repositories
    assert (given.sign, given.copy_files, old.runs) == (True, [".env"], [])
    assert "sign" in store.GetRuntime(runtime="able").runtime.capabilities


def test_dropping_the_setting_lets_the_task_go(store):
    register(store, hooks=True)
    old = store.runtime("old")
    store.submit(repositories=[{"name": "app"}])
    assert not old.runs
    register(store)
    assert old.runs


def test_a_lost_assignment_is_not_sent_again_with_a_setting_that_its_runtime_would_ignore(store):
    register(store)
    old = store.runtime("old")
    store.submit(repositories=[{"name": "app"}])
    old.runs.clear()
    register(store, sign=True)
    old.beat()
    assert not old.runs


def test_a_start_commit_needs_a_runtime_that_knows_of_it(store):
    register(store)
    old = store.runtime("old")
    store.submit(repositories=[{"name": "app", "start_commit": COMMIT}])
    new = store.runtime("new", capabilities=["files", "start_commit"])
    assert (old.runs, dict(new.run.assignment.files.start_commits)) == ([], {"app": COMMIT})
    with pytest.raises(InvalidArgument, match="start_commit"):
        store.submit(repositories=[{"name": "app", "start_commit": "--upload-pack=x"}])


def test_a_path_outside_the_repository_is_refused(store):
    with pytest.raises(InvalidArgument, match=r"copy_files: '\.\./\.env' leads outside"):
        register(store, copy_files=["../.env"])


def test_a_path_goes_to_its_machine_by_id_or_by_name(store):
    renamed = store.runtime("renamed", host="at-work", machine_id="laptop")
    older = store.runtime("older", host="desk")
    at_home = {"url": "/src/app", "host": "at-home", "machine_id": "laptop"}
    store.submit("two names", repositories=[at_home, at_home | {"url": "/src/lib", "host": "on-the-train"}])
    store.submit("no ID here", repositories=[{"url": "/src/app", "host": "at-work"}])
    store.submit("no ID there", repositories=[{"url": "/src/app", "host": "desk", "machine_id": "desk"}])
    store.submit("nowhere", repositories=[{"url": "/src/app", "host": "at-home"}])
    assert [run.prompt for run in renamed.runs] == ["two names", "no ID here"]
    assert [run.prompt for run in older.runs] == ["no ID there"]


def test_a_client_that_changes_only_the_host_drops_the_old_machines_id(store):
    register(store, url="/src/app", host="laptop", machine_id="laptop")
    update = {"repository": {"id": "app", "host": "desk"}, "update_mask": {"paths": ["host"]}}
    assert store.UpdateRepository(**update).repository.machine_id == ""
