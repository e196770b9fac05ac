"""How long after its event a notification reaches the receiver, as a signed webhook and as a mail.

Fifty issues are filed one after another, each once the one before has been delivered. The time runs from the
event's commit to the arrival at a server on loopback, and for mail it includes the wait that merges bursts.
"""

from datetime import datetime

from tests.benchmarks.bench import percentile
from tests.connector.notifying import add_notifier, add_webhook, delivery, drained, new_key
from tests.support.receivers import Mailpit, Receiver
from tests.support.waiting import eventually

ADDRESS = "team@example.com"


def measure(bench):
    workspace = bench.cluster().workspace()
    mailpit = Mailpit(workspace)
    add_webhook(workspace, "webhook")
    add_notifier(workspace, "mail", "NOTIFY_MAIL", events=["issue.created"])
    with Receiver() as receiver:
        env = {"NOTIFY_URL": receiver.url, "NOTIFY_KEY": new_key(), "NOTIFY_MAIL": mailpit.url(ADDRESS)}
        workspace.connector(env=env, connector_lease=None, merge_window="1ms")
        eventually(lambda: all(delivery(workspace, name).connector for name in ("webhook", "mail")))
        for _ in range(bench.scaled(50)):
            workspace.create_issue()
            drained(workspace, "webhook")
            drained(workspace, "mail")
    happened = [
        datetime.fromisoformat(request.json["timestamp"]).timestamp() for request in receiver.requests
    ]
    arrivals = {
        "webhook": [request.time for request in receiver.requests],
        "mail": [datetime.fromisoformat(mail["Created"]).timestamp() for mail in mailpit.mails(ADDRESS)],
    }
    figures = {"events": len(happened)}
    for name, times in arrivals.items():
        delays = [(arrived - began) * 1000 for began, arrived in zip(happened, times, strict=True)]
        figures |= {f"{name}_p50_ms": percentile(delays, 50), f"{name}_max_ms": max(delays)}
    return figures
