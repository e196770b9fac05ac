"""Replacing tokens, in the steps of docs/operations.md, while work goes on."""

import signal

import pytest

from taskyard.core.errors import Unauthenticated
from taskyard.v1.agent_pb2 import CreateAgentRequest
from taskyard.v1.task_pb2 import TASK_STATUS_COMPLETED, SubmitTaskRequest
from taskyard.v1.token_pb2 import TOKEN_KIND_OPERATOR, GetCallerRequest, ListTokensRequest, RevokeTokenRequest
from tests.support.environment import variables
from tests.support.waiting import PATIENCE

OLD, NEW = "old-0123456789abcdef", "new-0123456789abcdef"


def test_the_service_token_rotates_one_replica_at_a_time(postgres_url, make_cluster):
    cluster = make_cluster(database_url=postgres_url, stores=2, schedulers=2, offline_after="45s")
    workspace = cluster.workspace()
    script = workspace.agent("slow", "gate(); result('Done.')")
    workspace.agent("quick")
    workspace.runtime()
    running = workspace.submit("slow")
    script.wait_at("gate")

    def roll(replicas, tokens):
        for replica in replicas:
            assert replica.terminate() == 0
            replica.env["TASKYARD_SERVICE_TOKEN"] = tokens
            replica.start(wait=False)
            assert workspace.finished(workspace.submit("quick").id).status == TASK_STATUS_COMPLETED
            replica.wait_ready()

    roll(cluster.stores, f"{cluster.service_token},{NEW}")
    roll(cluster.schedulers, f"{NEW},{cluster.service_token}")
    roll(cluster.stores, NEW)
    script.open("gate")

    task = workspace.finished(running.id)
    assert (task.status, len(task.attempts), len(script.runs)) == (TASK_STATUS_COMPLETED, 1, 1)


def test_first_tokens_are_replaced_and_stay_revoked(make_cluster):
    cluster = make_cluster(
        member_token=f"member-{OLD}", runtime_token=f"runtime-{OLD}", offline_after="45s", drain_timeout="5m"
    )
    old_member = cluster.client(f"member-{OLD}", retry_for=PATIENCE)
    old_tokens = [
        t for t in old_member.tokens.ListTokens(ListTokensRequest()).tokens if t.kind != TOKEN_KIND_OPERATOR
    ]
    script = cluster.script("coder", "gate(); result('Done.')")
    old_member.agents.CreateAgent(
        CreateAgentRequest(agent={"name": "coder", "provider": "command", "command": script.command})
    )

    def runtime(name, token):
        settings = {
            "server": cluster.address,
            "token": token,
            "name": name,
            "data_dir": cluster.folder / name,
        }
        return cluster.serve(name, "runtime_agent", env=variables(settings))

    def run_task(client):
        return client.tasks.SubmitTask(SubmitTaskRequest(agent="coder", prompt="Do the work.")).task.id

    old_runtime = runtime("old", f"runtime-{OLD}")
    spanning = run_task(old_member)
    script.wait_at("gate")

    # Old and new both work, until the old ones are revoked.
    cluster.store.env |= variables({"member_token": f"member-{NEW}", "runtime_token": f"runtime-{NEW}"})
    cluster.store.restart()
    member = cluster.client(f"member-{NEW}", retry_for=PATIENCE)
    runtime("new", f"runtime-{NEW}")
    old_runtime.signal(signal.SIGTERM)
    script.open("gate")
    assert old_runtime.wait() == 0
    task = old_member.wait_for_task(spanning, timeout=PATIENCE)
    assert (task.status, len(task.attempts)) == (TASK_STATUS_COMPLETED, 1)

    for token in old_tokens:
        member.tokens.RevokeToken(RevokeTokenRequest(token=token.id))
    cluster.store.env |= variables({"member_token": f"member-{OLD}", "runtime_token": f"runtime-{OLD}"})
    cluster.store.restart()

    assert member.wait_for_task(run_task(member), timeout=PATIENCE).attempts[0].runtime_name == "new"
    for kind in ("member", "runtime"):
        with pytest.raises(Unauthenticated):
            cluster.client(f"{kind}-{OLD}").tokens.GetCaller(GetCallerRequest())
