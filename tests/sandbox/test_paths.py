"""The paths that an agent asks for, and the software and home folder that it gets unasked."""

from taskyard.v1 import task_pb2
from tests.support.terminal import Terminal


def test_paths_need_the_runtimes_consent_and_are_otherwise_refused_by_name(rig):
    data, out, keys = (rig.put(rig.home / name / "file").parent for name in ("data", "out", "keys"))
    (data / "way-out").symlink_to(keys)
    runtime = rig.runtime("--allow-read", "~/data", "--allow-write", out, "--allow-read", "~/taskyard")
    rig.agent(
        f"""
        for name in ("data", "out", "data/way-out"):
            file = Path("{rig.home}", name, "file")
            found[name] = [works(file.read_text), works(file.write_text, "changed")]
        """,
        sandbox={"read": ["~/data"], "write": [str(out)]},
    )

    found = rig.found(rig.run())

    assert found == {"data": [True, False], "out": [True, True], "data/way-out": [False, False]}
    refusals = {
        "--read ~/keys": f"may not read ~/keys; start the runtime with --allow-read {keys}.",
        "--read ~/data/way-out": f"may not read ~/data/way-out, which leads to {keys};",
        "--write ~/data": f"may not write ~/data; start the runtime with --allow-write {data}.",
        "--read ~/data/absent": "cannot show ~/data/absent: No such file",
        "--read ~/taskyard": "the runtime keeps its own files",
        f"--read {runtime.data_dir}": f"may not read {runtime.data_dir}",
    }
    for flag, sentence in refusals.items():
        Terminal(rig.workspace)("agent update coder --read '' --write ''")
        Terminal(rig.workspace)(f"agent update coder {flag}")
        task = rig.run()
        assert task.failure_cause == task_pb2.FAILURE_CAUSE_SANDBOX
        assert sentence in task.failure_message


def test_the_runtimes_own_files_stay_hidden_in_a_folder_that_is_shown(rig):
    profile, notes = rig.put(rig.home / "taskyard/profile.json", "{}"), rig.put(rig.home / "notes")
    deploy_key = rig.put(rig.home / "git-ssh/key")
    rig.put(deploy_key.with_name("known_hosts"))
    rig.runtime("--allow-write", "~", "--ssh-dir", deploy_key.parent)
    paths = [str(notes), str(profile), str(deploy_key)]
    rig.agent(f"found = [works(Path(path).read_text) for path in {paths}]", sandbox={"read": ["~"]})
    rig.agent(name="writer", sandbox={"write": ["~"]})

    assert rig.found(rig.run()) == [True, False, False]
    assert "the runtime keeps its own files" in rig.run("writer").failure_message


def test_a_granted_path_that_turns_into_a_link_is_not_shown(rig):
    data, keys = rig.put(rig.home / "data/file").parent, rig.put(rig.home / "keys/file").parent
    repository = rig.repository()
    rig.runtime("--allow-read", data)
    rig.agent(sandbox={"read": [str(data)]})
    setup = "touch gate.reached; until [ -e gate.open ]; do sleep 0.02; done"
    rig.register(repository, setup=setup)
    task = rig.workspace.submit(repositories=[{"name": "project"}])
    folder = rig.wait_at()

    data.rename(rig.home / "was-data")
    data.symlink_to(keys)
    (folder / "gate.open").touch()

    assert f"{data} was replaced" in rig.workspace.finished(task.id).failure_message


def test_software_under_the_home_folder_runs_and_the_files_beside_it_stay_hidden(rig):
    home, says = rig.home, '#!/bin/sh\ncat "$(dirname "$(readlink -f "$0")")/../lib/name"'
    rig.put(home / ".pyenv/shims/snake", '#!/bin/sh\nexec "$HOME/.pyenv/versions/3/bin/snake"', 0o755)
    for prefix, name in ((".pyenv/versions/3", "snake"), (".cargo", "crab"), ("apps/tool-2", "tool")):
        rig.put(home / prefix / "bin" / name, says, 0o755)
        rig.put(home / prefix / "lib/name", name)
    (home / "apps/current").symlink_to("tool-2")
    rig.put(home / ".local/bin/placeholder")
    (home / ".local/bin/tool").symlink_to("../../apps/current/bin/tool")
    names = (".cargo/credentials.toml", ".local/share/keyrings/login", "apps/notes", "key")
    secrets = [str(rig.put(home / name)) for name in names]
    path = [home / ".pyenv/shims", home / ".cargo/bin", home / ".local/bin", home, rig.workspace.programs]
    rig.runtime(env={"PATH": ":".join(map(str, path))})
    rig.agent(f"""
        found["ran"] = sh("snake; crab; tool")
        found["read"] = [path for path in {secrets} if works(Path(path).read_text)]
        found["changed"] = works((home / ".pyenv/shims/snake").write_text, "")
    """)

    assert rig.found(rig.run()) == {"ran": "snakecrabtool", "read": [], "changed": False}


def test_the_home_folder_lasts_for_a_line_of_work_and_is_no_other_lines(rig):
    rig.runtime(env={"XDG_CACHE_HOME": str(rig.home / "cache")})
    rig.agent("""
        cache = Path(os.environ.get("XDG_CACHE_HOME", home / ".cache"))
        found["warm"] = cache.exists()
        cache.mkdir(exist_ok=True)
    """)
    workspace, issue = rig.workspace, rig.workspace.create_issue(assignee="coder")
    workspace.settled(issue.id)
    Terminal(workspace)("issue comment", issue.number, "Again.")
    rig.found(workspace.tasks()[-1])
    rig.run()

    assert [rig.found(task)["warm"] for task in workspace.tasks()] == [False, True, False]
    assert not (rig.home / "cache").exists()


def test_a_program_that_is_not_in_the_sandbox_is_a_missing_tool(rig):
    program = rig.put(rig.home / "agent.sh", "#!/bin/sh", 0o755)
    rig.runtime()
    rig.agent(command=[str(program)])

    task = rig.run()

    assert task.failure_cause == task_pb2.FAILURE_CAUSE_MISSING_TOOL
    assert "No such file or directory in the sandbox" in task.failure_message
