"""An agent that any runtime can run, with only a shell."""

from uuid import uuid4

from taskyard.v1.agent_pb2 import CreateAgentRequest
from taskyard.v1.repository_pb2 import CreateRepositoryRequest
from taskyard.v1.task_pb2 import GetTaskRequest, SubmitTaskRequest

# Leaves files wherever a tool would, and calls back with the attempt's token.
EVERYDAY_WORK = """
echo hello | tee greeting.txt "$HOME/settings" "$(mktemp)" > /dev/null
taskyard agent list > /dev/null
touch /etc/changed 2> /dev/null || echo "user $(id -u), read-only"
"""


def submit(client, script="", provider="command", **options):
    name = f"agent-{uuid4().hex[:8]}"
    agent = {"name": name, "provider": provider, "command": ["sh", "-ec", script] if script else []}
    client.agents.CreateAgent(CreateAgentRequest(agent=agent))
    return client.tasks.SubmitTask(SubmitTaskRequest(agent=name, prompt="Do the work.", **options)).task.id


def submit_a_push(client, url):
    """A task that extends the greeting of the repository at `url`, and pushes its branch."""
    name = f"repository-{uuid4().hex[:8]}"
    repository = {"name": name, "url": url, "push": True}
    client.repositories.CreateRepository(CreateRepositoryRequest(repository=repository))
    return submit(client, "echo world >> greeting.txt", repositories=[{"name": name}])


def read_task(client, task_id):
    return client.tasks.GetTask(GetTaskRequest(task=task_id)).task
