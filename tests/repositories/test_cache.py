"""`cache`: a new folder starts from what the set-up made last time."""

import pytest

from tests.repositories.registering import APP, completed, follow_up, notices, register, run

INSTALL = """
    mkdir -p modules/bin; cp package.json modules/installed; echo $$ > modules/made-by
    echo "#!$PWD/modules/bin/python" > modules/bin/tool; chmod +x modules/bin/tool
    ln -s "$PWD/package.json" modules/manifest
"""
FILES = {".gitignore": "modules\nother\n", "package.json": "1", "install.sh": INSTALL, "main.js": ""}
LOOK = """
    note("made_by", read("modules/made-by")); note("installed", read("modules/installed"))
    note("paths", [read("modules/bin/tool").strip(), os.readlink("modules/manifest")])
    note("executable", os.access("modules/bin/tool", os.X_OK))
"""


@pytest.fixture
def app(workspace):
    project = workspace.repository(files=FILES)
    register(workspace, project, setup="sh ./install.sh", cache=["modules"])
    return project


def maker(workspace, script):
    """Run a task, and return which run of the set-up made its modules."""
    completed(run(workspace))
    return script.runs[-1].notes["made_by"]


def test_the_set_up_runs_again_only_when_what_it_depends_on_changes(workspace, app):
    script = workspace.agent("coder", LOOK)
    workspace.runtime()
    first = maker(workspace, script)

    app.commit({"main.js": "changed"})
    assert maker(workspace, script) == first
    second = script.runs[-1]
    assert second.notes["paths"] == [f"#!{second.cwd}/modules/bin/python", f"{second.cwd}/package.json"]
    assert second.notes["executable"]

    makers = {first}
    for change in ({"package.json": "2"}, {"install.sh": INSTALL + "true"}, {"web/yarn.lock": ""}):
        app.commit(change)
        makers.add(maker(workspace, script))
    assert (len(makers), script.runs[-1].notes["installed"]) == (4, "2")


def test_cache_inputs_replace_the_usual_files(workspace, app):
    workspace.cli("repo", "update", "app", "--cache-inputs", "*.js")
    script = workspace.agent("coder", LOOK)
    workspace.runtime()
    first = maker(workspace, script)
    app.commit({"package.json": "2"})
    assert maker(workspace, script) == first
    app.commit({"lib/new.js": ""})
    assert maker(workspace, script) != first


def test_without_a_manifest_any_change_counts(workspace):
    project = workspace.repository(files={".gitignore": "modules\n", "needs": "1", "go": "cp needs modules"})
    register(workspace, project, setup="sh go", cache=["modules"])
    workspace.agent("coder", "result(read('modules'))")
    workspace.runtime()
    assert run(workspace).output == "1"
    assert "need not run" in notices(workspace, run(workspace))
    project.commit({"needs": "2"})
    assert run(workspace).output == "2"


def test_no_task_poisons_anothers_cache(workspace):
    # The set-up reads `helper`, which nothing marks as one of its inputs.
    files = FILES | {"install.sh": "mkdir -p modules; cp helper modules/installed", "helper": "good"}
    register(workspace, workspace.repository(files=files), setup="sh install.sh", cache=["modules"])
    workspace.agent(
        "poisoner", "write('modules/installed', 'bad'); write('helper', 'bad'); os.system('rm -r modules')"
    )
    workspace.agent("coder", "result(read('modules/installed'))")
    workspace.runtime()
    issue = workspace.create_issue(assignee="poisoner", repositories=APP)
    workspace.settled(issue.id)
    assert run(workspace).output == "good"
    completed(run(workspace, "poisoner"))
    assert run(workspace).output == "good"

    # A new command has no entry yet, and runs first in the poisoner's folder.
    workspace.cli("repo", "update", "app", "--setup", "sh install.sh; true")
    assert "Cached" not in notices(workspace, follow_up(workspace, issue))
    assert run(workspace).output == "good"


def test_a_set_up_that_makes_more_than_is_cached_still_runs(workspace, app):
    workspace.cli("repo", "update", "app", "--setup", "test -d modules || sh install.sh; echo made > other")
    script = workspace.agent("coder", LOOK + "    result(read('other'))")
    workspace.runtime()
    first = maker(workspace, script)

    task = run(workspace)

    assert (task.output, script.runs[-1].notes["made_by"]) == ("made\n", first)
    assert "it also changes other, which is not cached" in notices(workspace, task)


def test_a_damaged_cache_is_made_again(workspace, app):
    script = workspace.agent("coder", LOOK)
    runtime = workspace.runtime()
    first = maker(workspace, script)
    (archive,) = runtime.data_dir.glob("files/caches/*/files.tar")
    archive.write_bytes(archive.read_bytes()[:1024])

    second = maker(workspace, script)

    assert first != second == maker(workspace, script)


def test_what_a_set_up_makes_inside_a_submodule_counts_too(workspace, app):
    app.git("-c", "protocol.file.allow=always", "submodule", "--quiet", "add", workspace.repository("lib"))
    app.commit({}, "Add a submodule")
    workspace.cli("repo", "update", "app", "--setup", "mkdir -p modules lib/build; echo made > lib/build/a")
    workspace.agent("coder", "result(str(read('lib/build/a')))")
    workspace.runtime()
    assert [run(workspace).output for _ in range(2)] == ["made\n"] * 2

    workspace.cli("repo", "update", "app", "--cache", "modules", "--cache", "lib/build")
    completed(run(workspace))
    task = run(workspace)

    assert task.output == "made\n"
    assert "need not run" in notices(workspace, task)
