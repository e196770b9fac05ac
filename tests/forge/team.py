"""A team that has tied a repository on a forge to its workspace."""

from taskyard.client import paged
from taskyard.v1 import comment_pb2, config_pb2, forge_pb2, issue_pb2
from tests.support.waiting import eventually

# Each run changes a file, and answers every review comment that it is asked to.
CODER = """
import re
session()
usage(100, 10)
write("cart.py", f"run = {run}\\n")
asked = re.findall(r"(?m)^Comment (\\w+),", prompt)
replies = "".join(f"\\n\\nReply {name}: Done in run {run}." for name in asked)
result(f"Run {run} filled the cart.{replies}")
"""


def give_git_login(home, forge):
    """Let a runtime's own git push to the forge, as on a developer's laptop."""
    home.mkdir(parents=True, exist_ok=True)
    (home / ".gitconfig").write_text(f"[credential]\n\thelper = store --file {home}/.git-credentials\n")
    (home / ".git-credentials").write_text(forge.url.replace("//", f"//bob:{forge.tokens['bob']}@") + "\n")


class Team:
    """`settings` go to the repository. Runtimes, agents and connectors are the test's to start."""

    def __init__(self, workspace, forge, *, files=None, poll_seconds=0.5, **settings):
        self.workspace, self.client, self.forge = workspace, workspace.client, forge
        self.admin = workspace.cluster.client(workspace.cluster.operator_token, workspace=workspace.name)
        self.project = forge.project(files)
        self.record = forge.record() | {
            "poll_interval": {"seconds": int(poll_seconds), "nanos": int(poll_seconds % 1 * 1e9)}
        }
        self.repository = {"name": "shop", "url": self.project.url, "forge": "hub", "pull_request": True}
        self.set_up(
            **{"intake": {"label": "agent", "agent": "coder"}, "merge": "MERGE_METHOD_SQUASH"} | settings
        )

    def set_up(self, **settings):
        self.repository |= settings
        self.apply(forge=self.record, repository=self.repository)

    def apply(self, **records):
        documents = [{kind: record} for kind, record in records.items()]
        self.admin.config.Apply(config_pb2.ApplyRequest(documents=documents))

    def add_webhook(self):
        """Have the forge call the gateway, and return the address."""
        made = self.admin.forges.SetForgeWebhook(forge_pb2.SetForgeWebhookRequest(forge="hub"))
        url = f"{self.workspace.cluster.gateway.url}/hooks/forges/{made.forge.id}"
        config = {"url": url, "content_type": "json", "secret": made.signing_key}
        events = ["issues", "issue_label", "issue_comment"]
        self.project.call("owner", "POST", "/hooks", type="gitea", active=True, events=events, config=config)
        return url

    def runtime(self, name="a", **settings):
        give_git_login(self.workspace.folder / f"{name}-home", self.forge)
        return self.workspace.runtime(name, **settings)

    def connector(self, name="connector", **settings):
        settings = {"env": self.forge.secrets, "connector_host": self.forge.address} | settings
        return self.workspace.connector(name, **settings)

    def hand_over(self, title="Fix the cart", **fields):
        """File a ticket and label it, and return its key."""
        self.project.label(key := self.project.file_ticket(title, **fields))
        return key

    def issues(self):
        return list(paged(self.client.issues.ListIssues, issue_pb2.ListIssuesRequest()))[::-1]

    def issue(self, key, condition=lambda issue: True):
        """The ticket's one issue, once the condition holds."""

        def read():
            return [self.workspace.issue(each.id) for each in self.issues() if each.ticket.key == key]

        [issue] = eventually(read, lambda found: found and condition(found[0]))
        return issue

    def pull(self, key, waiting_for, *, after=None):
        """The ticket's pull request, once it says this. With `after`, it must have another head."""

        def is_ready(issue):
            pull = issue.pull_requests[0] if issue.pull_requests else None
            is_new = pull and not (after and pull.head_commit == after.head_commit)
            return is_new and waiting_for in pull.wait_message

        return self.issue(key, is_ready).pull_requests[0]

    def status(self, key, saying):
        """The ticket's one status comment, once it says this."""
        [comment] = eventually(
            lambda: self.project.said_by_bot(key), lambda said: any(saying in s for s in said)
        )
        return comment

    def thread(self, key):
        request = comment_pb2.ListCommentsRequest(issue=self.issue(key).id)
        return list(paged(self.client.comments.ListComments, request))

    def problems(self):
        return self.client.forges.GetForge(forge_pb2.GetForgeRequest(forge="hub")).forge.health.problems

    def alerts(self):
        """The unread inbox items about pull requests."""
        return [
            item.message for item in self.workspace.inbox() if "pull request" in item.title and not item.read
        ]
