"""Sending a message to people through Apprise, which speaks to mail servers, Slack, Teams, ntfy and more."""

import logging
import re
from urllib.parse import unquote

from taskyard.connector.notifiers.failures import DeliveryFailed
from taskyard.connector.notifiers.wording import Message
from taskyard.connector.outside import TIMEOUT_SECONDS


def load() -> None:
    """Load Apprise and its plug-ins, which takes a while, so that the first message does not wait for it."""
    from apprise import NotificationManager

    logging.getLogger("apprise").propagate = False  # Its warnings can quote a URL's secrets.
    NotificationManager().load_modules()  # type: ignore[no-untyped-call]


def send(message: Message, url: str, secret_name: str) -> None:
    """Send it to the Apprise URL that the secret of this name holds, or raise `DeliveryFailed`."""
    import apprise

    # A redirect would lead to an address that the operator never configured.
    asset = apprise.AppriseAsset(app_id="Taskyard", http_redirects=False, service_timeout=TIMEOUT_SECONDS)
    if not (service := apprise.Apprise.instantiate(url, asset)):
        raise DeliveryFailed(
            f"{secret_name} does not hold an Apprise URL, such as slack://… or mailtos://…; for a webhook to "
            "a program, give the notifier a signing_secret."
        )
    with apprise.Apprise(service, asset).notify(message.body, message.title, body_format="text") as result:
        if not result:
            said = " ".join(dict.fromkeys(entry.message for entry in result.logs()))
            cause = _without_secrets(said, url, str(service.host)) or "It did not answer in time."
            raise DeliveryFailed(f"The destination in {secret_name} did not take the message. {cause}")


def _without_secrets(text: str, url: str, host: str) -> str:
    """Blank out each part of a URL, since every viewer can read a notifier's failure."""
    # Many services keep a token where the host would be. A real host has a dot.
    parts = {unquote(part) for part in re.split("[/:@?&=,]", url.partition("://")[2])}
    for part in sorted(parts - {host} if "." in host else parts, key=len, reverse=True):
        if len(part) > 3:
            text = text.replace(part, "…")
    return text
