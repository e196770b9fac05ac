"""grpcurl and protoc, as docs/api.md shows them."""

import pytest

from taskyard.rpc.methods import public_methods
from taskyard.v1.task_pb2 import TASK_STATUS_COMPLETED
from tests.support.manual import run_shell, shell_blocks


@pytest.fixture
def shell(workspace, equip):
    equip(workspace)
    return lambda script: run_shell(script, env=workspace.env, cwd=workspace.folder)


def test_reflection_describes_the_whole_public_api_and_nothing_internal(shell):
    described = shell('grpcurl -plaintext "$TASKYARD_SERVER" describe')

    assert [method.name for method in public_methods() if f"rpc {method.name} " not in described] == []
    assert "taskyard.internal" not in described


def test_grpcurl_submits_and_watches_a_task(workspace, shell):
    workspace.agent("coder", "say('Reading the code.'); result('Done.')")
    workspace.runtime()
    [commands] = shell_blocks("api.md", "grpcurl")

    printed = shell(commands)

    [task] = workspace.tasks()
    assert task.status == TASK_STATUS_COMPLETED
    assert '"text": "Reading the code."' in printed
    assert '"status": "TASK_STATUS_COMPLETED"' in printed


def test_an_error_reaches_grpcurl_with_its_reason(shell):
    printed = shell("""
        ! grpcurl -plaintext -H "authorization: Bearer $TASKYARD_TOKEN" -d '{"agent": "nobody"}' \
            "$TASKYARD_SERVER" taskyard.v1.AgentService/GetAgent 2>&1
    """)

    assert "Code: NotFound" in printed
    assert '"domain": "taskyard"' in printed


def test_health_needs_no_token(shell):
    assert '"SERVING"' in shell('grpcurl -plaintext "$TASKYARD_SERVER" grpc.health.v1.Health/Check')


def test_plain_protoc_compiles_the_public_protos(workspace, shell):
    [commands] = shell_blocks("api.md", "Generating a client")

    shell(commands)

    assert (workspace.folder / "generated/taskyard/v1/task_pb.rb").exists()
