"""How long after a ticket is labelled its agent starts, with webhooks.

Twenty tickets are labelled one after another on a real Gitea on loopback, whose webhook goes to the gateway.
Polling is set to an hour. The time runs from just before the request that adds the label to the start of the
agent's process, so it includes Gitea's own delivery and the checkout. The first ticket, which clones,
is left out.
"""

import time

from tests.benchmarks.bench import percentile
from tests.forge.gitea import Gitea
from tests.forge.team import Team


def measure(bench):
    workspace = bench.cluster().workspace()
    team, script = Team(workspace, Gitea(workspace), poll_seconds=3600), workspace.agent("coder")
    team.runtime()
    team.add_webhook()
    team.connector(connector_lease=None)
    delays = []
    for number in range(1, bench.scaled(20) + 2):
        key, began = team.project.file_ticket(), time.time()
        team.project.label(key)
        delays.append((script.wait_for_run(number).began - began) * 1000)
        team.status(key, "Finished")
    return {"tickets": len(delays) - 1, "p50_ms": percentile(delays[1:], 50), "max_ms": max(delays[1:])}
