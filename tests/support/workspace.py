"""One workspace of a cluster, with its runtimes and agents, as a member sees it."""

from functools import cached_property

from taskyard.client import Client, paged
from taskyard.v1 import agent_pb2, inbox_pb2, issue_pb2, log_pb2, task_pb2
from tests.support.environment import small_environment, variables
from tests.support.lab import Lab
from tests.support.waiting import PATIENCE, eventually


class Workspace(Lab):
    def __init__(self, cluster, name):
        super().__init__(cluster.folder / name)
        self.cluster = cluster
        self.name = name
        self.token = cluster.create_token(name, "member")
        self.env |= cluster.common_env | variables({"server": cluster.address, "token": self.token})
        self.client = self._cleanup.enter_context(Client(cluster.address, self.token, retry_for=PATIENCE))

    @cached_property
    def runtime_token(self):
        return self.cluster.create_token(self.name, "runtime")

    def runtime(self, name="a", *args, env=None, wait=True, python=None, user=None, **settings):
        """Start a runtime with a `data_dir` and a `home` of its own."""
        home, data_dir = self.folder / f"{name}-home", self.folder / f"{name}-data"
        # Checkpoints that came by themselves would make a test's outcome depend on the machine's speed.
        usual = {"name": name, "data_dir": data_dir, "token": self.runtime_token, "checkpoint_delay": "1h"}
        settings = usual | settings
        env = small_environment(self.programs, home) | variables(settings) | (env or {})
        if user:
            user.give(home)
            user.give(data_dir)
        runtime = self.serve(name, "runtime_agent", *args, env=env, wait=wait, python=python, user=user)
        runtime.home, runtime.data_dir = home, settings["data_dir"]
        return runtime

    @cached_property
    def connector_token(self):
        return self.cluster.create_token(self.name, "integration")

    @cached_property
    def as_admin(self):
        """The variables with which `cli` acts as an admin."""
        return variables({"token": self.cluster.create_token(self.name, "admin")})

    @cached_property
    def admin(self):
        """A client that may change people and integrations."""
        return self.cluster.client(self.as_admin["TASKYARD_TOKEN"], retry_for=PATIENCE)

    def connector(self, name="connector", *, env=None, wait=True, **settings):
        """Start a connector for this workspace. Its secrets go in `env`."""
        settings = {"token": self.connector_token, "connector_lease": "3s"} | settings
        return self.serve(name, "connector", env=variables(settings) | (env or {}), wait=wait)

    def agent(self, name="coder", source="result('Done.')", **fields):
        """Create an agent that runs this script (see `program.py`), and return the `Script`."""
        script = self.script(name, source)
        self.create_agent(name, provider="command", command=script.command, **fields)
        return script

    def create_agent(self, name, **fields):
        request = agent_pb2.CreateAgentRequest(agent={"name": name, **fields})
        return self.client.agents.CreateAgent(request).agent

    def submit(self, agent="coder", prompt="Do the work.", **fields):
        request = task_pb2.SubmitTaskRequest(agent=agent, prompt=prompt, **fields)
        return self.client.tasks.SubmitTask(request).task

    def create_issue(self, title="Do the work", **fields):
        request = issue_pb2.CreateIssueRequest(issue={"title": title, **fields})
        return self.client.issues.CreateIssue(request).issue

    def task(self, task_id):
        return self.client.tasks.GetTask(task_pb2.GetTaskRequest(task=task_id)).task

    def issue(self, issue_id):
        return self.client.issues.GetIssue(issue_pb2.GetIssueRequest(issue=issue_id)).issue

    def tasks(self, **filters):
        """Oldest first."""
        return list(paged(self.client.tasks.ListTasks, task_pb2.ListTasksRequest(**filters)))[::-1]

    def log(self, task_id):
        return list(paged(self.client.logs.ListTaskLog, log_pb2.ListTaskLogRequest(task=task_id)))

    def inbox(self):
        return list(paged(self.client.inbox.ListInboxItems, inbox_pb2.ListInboxItemsRequest()))

    def wait_for_status(self, task_id, status):
        return eventually(lambda: self.task(task_id), lambda task: task.status == status)

    def finished(self, task_id):
        """The task, once it has completed, failed for good or been cancelled."""
        return eventually(lambda: self.task(task_id), lambda task: task.HasField("end_time"))

    def settled(self, issue_id):
        """The issue, once nothing more will happen to it without a person."""
        return eventually(lambda: self.issue(issue_id), lambda issue: issue.settled)
