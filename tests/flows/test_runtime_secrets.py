"""Secrets stay out of the wrong repositories, of sessions, and of what is pushed."""

import io
import json
import zipfile

from taskyard.v1 import task_pb2
from taskyard.v1.repository_pb2 import CreateRepositoryRequest

VALUE = 'dummy-"secret"-of-the-tests'

# It commits the secret. If it is told of that, it takes it out of the file, and next time out of the history.
LEAKS_AND_MENDS = """
    session()
    if not resumed:
        write("config.txt", os.environ["DEPLOY_KEY"])
        commit("Add the key")
    elif "never mend" not in read("task.txt"):
        if read("config.txt") != "clean":
            write("config.txt", "clean")
        else:
            git("reset", "--soft", "origin/main")
    write("task.txt", read("task.txt") or prompt)
"""


def test_a_result_that_holds_a_secret_goes_back_to_the_agent_and_is_not_pushed(workspace):
    source = workspace.repository(files={"old.txt": "a-value-that-was-public"})
    source.git("clone", "--quiet", "--bare", ".", remote := workspace.folder / "remote.git")
    secrets = {"DEPLOY_KEY": VALUE, "PUBLIC": "a-value-that-was-public", "SHORT": "clean"}
    workspace.runtime(env=secrets, allow_secret=",".join(secrets))
    script = workspace.agent("coder", LEAKS_AND_MENDS, secrets=list(secrets))
    record = {"name": "project", "url": str(remote), "push": True}
    workspace.client.repositories.CreateRepository(CreateRepositoryRequest(repository=record))

    mended, stubborn = (
        workspace.finished(workspace.submit(prompt=prompt, repositories=[{"name": "project"}]).id)
        for prompt in ("Deploy.", "Deploy, and never mend.")
    )

    assert mended.status == task_pb2.TASK_STATUS_COMPLETED, mended.failure_message
    told = [run.prompt for run in script.runs if run.task_id == mended.id][1:]
    assert ["holds the value of the secret DEPLOY_KEY, so" in prompt for prompt in told] == [True, True]
    assert stubborn.failure_cause == task_pb2.FAILURE_CAUSE_SECRET_IN_RESULT
    pushed = source.git("-C", remote, "log", "--all", "--patch")
    assert "+clean" in pushed
    assert "of-the-tests" not in pushed
    assert "never mend" not in pushed


def test_a_secret_is_granted_only_in_its_repositories_and_is_masked_in_the_session(workspace):
    allowed, other = workspace.repository("allowed"), workspace.repository("other")
    workspace.runtime("a", "--allow-secret", f"DEPLOY_KEY@{allowed}", env={"DEPLOY_KEY": VALUE})
    plays_codex = """
        say(json.dumps({"type": "thread.started", "thread_id": "s1"}))
        printed = os.environ.get("DEPLOY_KEY", "nothing")
        record = json.dumps({"plain": printed, "nested": json.dumps([printed])})
        write(Path.home() / ".codex/sessions/2030/01/01/rollout-2030-01-01T00-00-00-s1.jsonl", record + "\\n")
        say(json.dumps({"type": "turn.completed"}))
    """
    script = workspace.script("coder", plays_codex)
    workspace.create_agent("coder", provider="codex", command=script.command, secrets=["DEPLOY_KEY"])

    granted, withheld = (
        workspace.finished(workspace.submit(repositories=[{"url": str(each)}]).id)
        for each in (allowed, other)
    )

    assert [run.env.get("DEPLOY_KEY") for run in script.runs] == [VALUE, None]
    assert any(f"only for work in {allowed}" in entry.text for entry in workspace.log(withheld.id))
    workspace.client.download(granted.work.checkpoint_id, "session", part := io.BytesIO())
    with zipfile.ZipFile(part) as archive:
        [session] = map(archive.read, archive.namelist())
    assert json.loads(session) == {"plain": "***", "nested": '["***"]'}
