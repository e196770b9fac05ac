"""Setting up notifiers in a test's workspace."""

import base64
import secrets

from taskyard.v1 import notifier_pb2
from tests.support.waiting import eventually


def new_key():
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


def add_notifier(workspace, name="team", url_secret="NOTIFY_URL", **fields):
    request = notifier_pb2.CreateNotifierRequest(notifier={"name": name, "url_secret": url_secret, **fields})
    return workspace.admin.notifiers.CreateNotifier(request).notifier


def add_webhook(workspace, name="team", url_secret="NOTIFY_URL"):
    """A notifier that posts each new issue, which needs no runtime."""
    return add_notifier(workspace, name, url_secret, signing_secret="NOTIFY_KEY", events=["issue.created"])


def delivery(workspace, name="team"):
    request = notifier_pb2.GetNotifierRequest(notifier=name)
    return workspace.client.notifiers.GetNotifier(request).notifier.delivery


def drained(workspace, name="team"):
    """Its deliveries, once nothing is left to send."""
    return eventually(lambda: delivery(workspace, name), lambda now: not now.pending_events)
