"""A runtime is never given work whose checkpoints it would restore only in part."""

import pytest

from tests.store.harness import work

REPOSITORIES = [{"url": "https://forge.example/shop.git"}]


@pytest.mark.parametrize("extra", [{"lfs_part": "shop.lfs"}, {"submodules": [{"name": "lib"}]}])
def test_work_with_lfs_content_or_submodules_waits_for_a_runtime_that_knows_them(store, extra):
    store.agent("coder")
    able = {"capabilities": ["files", "lfs_and_submodules"]}
    first = store.runtime("first", **able)
    store.file_issue(assignee="coder", repositories=REPOSITORIES)
    done = work("1" * 40) | {"runtime_id": first.id}
    done["repositories"][0] |= extra
    task_id = first.run.attempt.task_id
    first.run.start().upload({"shop.bundle": b"commits"}, work=done)
    older = store.runtime("older")
    first.die()

    assert not older.runs
    assert "LFS content" in store.GetTask(task=task_id).task.wait_message
    assert store.runtime("newer", **able).run.files.checkpoints
