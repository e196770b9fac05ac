"""The examples in docs/examples/node."""

from tests.support.waiting import eventually


def node(workspace, name, *args, **options):
    return workspace.spawn(
        name, ["node", workspace.folder / f"docs/examples/node/{name}.js", *args], **options
    )


def test_the_client_follows_a_task_through_a_restart_of_the_scheduler(make_cluster, equip):
    workspace = equip(make_cluster(offline_after="45s").workspace())
    script = workspace.agent("coder", "say('before'); gate(); say('after'); result('Done.')")
    workspace.runtime()

    client = node(workspace, "client", "coder", "Do the work.", ready="before")
    workspace.cluster.scheduler.restart()
    script.open("gate")

    assert client.wait() == 0
    lines = client.output.splitlines()
    assert [line for line in lines if line in ("before", "after")] == ["before", "after"]
    assert lines[-1] == "TASK_STATUS_COMPLETED: Done."


def test_the_runtime_completes_tasks_and_finds_a_restarted_scheduler(make_cluster, equip):
    workspace = equip(make_cluster().workspace())
    runtime = node(workspace, "runtime", env={"TASKYARD_TOKEN": workspace.runtime_token}, ready="connected")
    workspace.create_agent("shouter", provider="shout")

    client = node(workspace, "client", "shouter", "hello")
    assert client.wait() == 0
    assert "Taking a deep breath.\nTASK_STATUS_COMPLETED: HELLO" in client.output

    workspace.cluster.scheduler.restart()
    eventually(lambda: runtime.output.count("connected") == 2)
    assert workspace.finished(workspace.submit("shouter", "again").id).output.startswith("AGAIN")


def test_the_client_prints_a_refusal_as_one_sentence(workspace, equip):
    client = node(equip(workspace), "client", "nobody", "Do the work.")

    assert client.wait() == 1
    [sentence] = client.log.splitlines()
    assert "nobody" in sentence
