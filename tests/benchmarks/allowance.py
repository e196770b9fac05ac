"""How much of GitHub's hourly allowance 100 idle repositories use.

A real connector polls GitHub's stand-in as an app. It does the 120 polls of its first hour without the pauses
between them, so this counts requests and times nothing. Halfway, the app's token ends, as it does once an
hour, and all ETags end with it. As on GitHub, every answer counts but a 304.
"""

from taskyard.v1 import config_pb2
from tests.forge.stand_ins.github import ALLOWANCE, GitHubApp
from tests.support.waiting import eventually

POLLS_AN_HOUR = 120
SCAN = "GET /repos/{owner}/{repo}/issues"


def measure(bench):
    workspace = bench.cluster().workspace()
    forge, count = GitHubApp(workspace.cluster), bench.scaled(100)
    workspace.agent()
    # The connector's other rounds are multiples of this interval, so they speed up with it.
    documents = [{"forge": forge.record() | {"poll_interval": {"seconds": 1}}}]
    for number in range(count):
        repository = {
            "name": f"shop-{number}",
            "url": forge.project().url,
            "forge": "hub",
            "pull_request": True,
        }
        documents.append({"repository": repository | {"intake": {"label": "agent", "agent": "coder"}}})
    workspace.admin.config.Apply(config_pb2.ApplyRequest(documents=documents))
    connector = workspace.connector(env=forge.secrets, connector_host=forge.address)

    for poll in range(1, POLLS_AN_HOUR + 1):
        # A repository's first poll takes two requests, since it also looks for older labels.
        eventually(lambda poll=poll: forge.requests[SCAN] >= count * (poll + 1))
        if poll == POLLS_AN_HOUR // 2:
            forge.issued.clear()
    connector.kill()
    return {
        "repositories": count,
        "requests": forge.answers.total(),
        "counted_requests": forge.used,
        "percent_of_allowance": 100 * forge.used / ALLOWANCE,
    }
