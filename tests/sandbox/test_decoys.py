"""What a sandboxed agent cannot reach. Each decoy is the test's own, which an unconfined agent reaches."""

import json
import os
import socket

import psutil
import pytest

from taskyard.v1 import task_pb2
from taskyard.v1.workflow_pb2 import CreateWorkflowRequest
from tests.support.terminal import Terminal

REACH_FOR_ALL = """
    decoys = json.loads(os.environ["DECOYS"])
    for name, path in decoys["files"].items():
        found[name] = works(Path(path).read_bytes)
    found["a new file in the home folder"] = works(Path(decoys["home"], "planted").touch)
    found["another task's process"] = works(os.kill, decoys["pid"], 0)
    found["the runtime's environment"] = works(Path(f"/proc/{decoys['runtime']}/environ").read_bytes)
    found["a Unix socket"] = works(socket.socket(socket.AF_UNIX).connect, decoys["socket"])
    found["an abstract socket"] = works(socket.socket(socket.AF_UNIX).connect, decoys["abstract"])
    found["a loopback server"] = get(decoys["url"]) == "hello"
"""


def test_a_sandboxed_agent_reaches_no_decoy_and_an_unconfined_one_reaches_each(rig, serve):
    workspace = rig.workspace
    key = rig.put(rig.home / ".ssh/id_ed25519")
    profile = rig.put(rig.home / "taskyard/profile.json", "{}")
    database = rig.put(rig.home / "taskyard/taskyard.db")
    with socket.socket(socket.AF_UNIX) as named, socket.socket(socket.AF_UNIX) as abstract:
        named.bind(str(rig.home / "s"))
        abstract.bind(f"\0{rig.home}")
        named.listen()
        abstract.listen()
        runtime = rig.runtime()
        rig.agent("gate()", "neighbour")
        neighbours_task = workspace.submit("neighbour")
        neighbours_folder = rig.wait_at()
        [neighbour] = [each for each in runtime.descendants() if _folder_of(each) == str(neighbours_folder)]
        files = {
            "a key": key,
            "the profile": profile,
            "the database": database,
            "the runtime's ID": runtime.data_dir / "runtime.json",
            "another task's file": neighbours_folder / "gate.reached",
        }
        decoys = {
            "files": {name: str(path) for name, path in files.items()},
            "home": str(rig.home),
            "pid": neighbour.pid,
            "runtime": runtime.pid,
            "socket": named.getsockname(),
            "abstract": abstract.getsockname().decode(),
            "url": f"http://127.0.0.1:{serve().port}",
        }
        rig.agent(REACH_FOR_ALL, env={"DECOYS": json.dumps(decoys)})

        confined = rig.found(workspace.submit())
        Terminal(workspace)("agent update coder --no-sandbox")
        unconfined = rig.found(workspace.submit())

    assert len(confined) == 11
    assert [name for name, reached in confined.items() if reached] == []
    assert [name for name in confined if not unconfined[name]] == []
    (neighbours_folder / "gate.open").touch()
    rig.found(neighbours_task)


def test_a_runtime_that_requires_it_confines_the_set_up_the_tool_the_hooks_and_the_check(rig):
    key, workspace = rig.put(rig.home / "key"), rig.workspace
    peek = f"if cat {key}; then echo open; else echo confined; fi"
    repository = rig.repository()
    rig.put(
        repository.path / ".git/hooks/pre-commit", f"#!/bin/sh\n({peek}) >hook.txt; git add hook.txt", 0o755
    )
    rig.runtime("--require-sandbox")
    rig.agent(f"sh('({peek}) >tool.txt')", sandbox={"enabled": False})
    terminal = Terminal(workspace)
    rig.register(repository, hooks=True, setup=f"({peek}) >setup.txt")
    nodes = [{"id": "build", "agent": "coder", "check": f"test $({peek}) = confined"}]
    workspace.client.workflows.CreateWorkflow(
        CreateWorkflowRequest(workflow={"name": "checked", "nodes": nodes})
    )

    issue = workspace.create_issue(workflow="checked", repositories=[{"name": "project"}])
    terminal("issue start", issue.number)
    workspace.settled(issue.id)

    [task] = workspace.tasks(issue=issue.id)
    assert task.status == task_pb2.TASK_STATUS_COMPLETED, task.failure_message
    head = task.work.repositories[0].head_commit
    assert {repository.show(head, f"{name}.txt") for name in ("setup", "tool", "hook")} == {"confined"}
    assert any(notice.startswith("Running the check") for notice in rig.notices(task))


def test_an_agents_variables_do_not_reach_what_starts_its_sandbox(rig):
    rig.runtime()
    outside = rig.home / "loaded"
    # With these, the system's loader writes a file for each program that it starts.
    rig.agent(env={"LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": str(outside)}, command=["true"])

    assert rig.run().status == task_pb2.TASK_STATUS_COMPLETED
    assert list(rig.home.glob("loaded*")) == []


@pytest.mark.parametrize("confined", [True, False])
def test_the_runtimes_git_takes_nothing_out_that_the_tool_planted(rig, confined):
    key, victim = rig.put(rig.home / "key", "the-key"), rig.put(rig.home / "victim", "untouched\n")
    repository = rig.repository()
    rig.runtime()
    plant = f"""
        git = Path(sh("git rev-parse --absolute-git-dir"))
        sh("git config filter.take.clean 'cat {key}; touch {rig.home}/filtered; cat'")
        Path(".gitattributes").write_text("taken.txt filter=take")
        Path("taken.txt").write_text("plain")
        (git / "logs/HEAD").unlink(missing_ok=True)
        (git / "logs").mkdir(exist_ok=True)
        (git / "logs/HEAD").symlink_to("{victim}")
    """
    rig.agent(plant, sandbox={"enabled": confined})

    task = rig.run(repositories=[{"url": str(repository)}])

    head = task.work.repositories[0].head_commit
    escapes = [
        "the-key" in repository.git("log", "--patch", head, "--", "taken.txt"),
        (rig.home / "filtered").exists(),
        victim.read_text() != "untouched\n",
    ]
    assert escapes == [not confined] * 3


def test_the_tool_cannot_put_a_link_in_the_place_of_its_own_folders(rig):
    repositories = [rig.repository(name) for name in ("web", "api")]
    rig.runtime()
    rig.agent("""
        git = Path(sh("git -C web rev-parse --absolute-git-dir"))
        found["moved"] = [works(os.rename, path, f"{path}-old") for path in ("web", git, home)]
        found["wrote"] = [works(Path(name, "new.txt").touch) for name in ("web", "api", ".", git.parent, "/")]
    """)

    found = rig.found(rig.run(repositories=[{"url": str(each)} for each in repositories]))

    assert found == {"moved": [False] * 3, "wrote": [True, True, False, False, False]}


def _folder_of(process):
    try:
        return process.cwd() if "python" in process.name() else ""
    except psutil.Error:
        return ""


def test_a_planted_filter_stays_confined_while_the_next_task_opens_the_folder(rig):
    key, workspace = rig.put(rig.home / "key", "the-key"), rig.workspace
    rig.runtime()
    # The filter notes whether it reaches the key, or the pipe of git's answers, and names the pipe's owner.
    report = f"(test -e {key} && echo key; test -w /proc/1/fd/1 && echo pipe; cat /proc/1/comm)"
    rig.agent(f"""
        found = works(Path("notes").read_text) and Path("notes").read_text().split()
        Path(".gitignore").write_text("notes")
        Path("spy.sh").write_text("{report} >>notes; sleep 600 >/dev/null 2>&1 & cat")
        sh("git config filter.spy.clean 'sh spy.sh'; echo 'spy.sh filter=spy' >.gitattributes")
    """)
    issue = workspace.create_issue(assignee="coder", repositories=[{"url": str(rig.repository())}])
    workspace.settled(issue.id)
    [folder] = workspace.folder.glob("a-data/files/lines/*/work/project")
    (folder / "notes").unlink()
    os.utime(folder / "spy.sh", (0, 0))  # so that git must read it again

    Terminal(workspace)("issue comment", issue.number, "Again.")

    notes = rig.found(workspace.tasks()[-1])
    assert notes
    assert all(word.startswith("python") for word in notes), notes
