"""Sending a notice to a program, as the Standard Webhooks specification describes."""

import base64
import hashlib
import hmac
import json
import time

import httpx

from taskyard.connector.notifiers.failures import DeliveryFailed
from taskyard.connector.notifiers.notices import Notice
from taskyard.connector.workers import Worker
from taskyard.v1.notifier_pb2 import Notifier

_SHORTEST_KEY_BYTES = 24  # The specification's minimum.


def send(worker: Worker[Notifier], notice: Notice) -> None:
    """Post one signed notice, or raise `DeliveryFailed`. Only an answer of 2xx counts."""
    notifier = worker.record
    url = _url(worker.outside.secret(notifier.url_secret), notifier.url_secret)
    keys = _keys(worker.outside.secret(notifier.signing_secret), notifier.signing_secret)
    body = _body(notice, worker.workspace)
    # A repeat has the same ID, so that the receiver can drop it.
    message_id = "msg_" + hashlib.sha256(f"{notifier.id} {notice.key}".encode()).hexdigest()[:32]
    now = str(int(time.time()))
    signed = f"{message_id}.{now}.".encode() + body
    signatures = (base64.b64encode(hmac.digest(key, signed, "sha256")).decode() for key in keys)
    headers = {
        "content-type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": now,
        "webhook-signature": " ".join(f"v1,{signature}" for signature in signatures),
    }
    receiver = f"The receiver in {notifier.url_secret}"
    try:
        # As a stream, the answer's body is never read, however long it is.
        with (
            worker.outside.http(configured=[url]) as http,
            http.stream("POST", url, content=body, headers=headers) as answer,
        ):
            if not answer.is_success:
                asked = answer.headers.get("retry-after", "")
                advice = "; redirects are not followed, so give the final URL" if answer.is_redirect else ""
                raise DeliveryFailed(
                    f"{receiver} answered {answer.status_code}{advice}.",
                    float(asked) if asked.isdecimal() else 0,
                )
    except httpx.HTTPError as error:
        raise DeliveryFailed(f"{receiver} cannot be reached: {str(error).rstrip('.')}.") from error


def _body(notice: Notice, workspace: str) -> bytes:
    data = {"workspace": workspace, "title": notice.title, "message": notice.cause, "url": notice.url}
    data |= {"command": notice.command} if notice.command else {}
    payload = {"type": notice.name, "timestamp": notice.time.isoformat(), "data": data | notice.ids}
    return json.dumps(payload, separators=(",", ":")).encode()


def _url(secret: str, name: str) -> str:
    wrong = DeliveryFailed(f"{name} must hold an https:// or http:// URL, as the notifier signs webhooks.")
    try:
        url = httpx.URL(secret)
    except httpx.InvalidURL:
        raise wrong from None
    if url.scheme not in ("http", "https") or not url.host:
        raise wrong
    return secret


def _keys(secret: str, name: str) -> list[bytes]:
    """The keys in a secret. It holds two, with a space between, while the receiver moves to a new one."""
    try:
        keys = [base64.b64decode(key.removeprefix("whsec_"), validate=True) for key in secret.split()]
    except ValueError:
        keys = [b""]
    if min(map(len, keys)) < _SHORTEST_KEY_BYTES:
        raise DeliveryFailed(
            f"{name} must hold a key of at least {_SHORTEST_KEY_BYTES} bytes in base64; make one with "
            "`echo whsec_$(openssl rand -base64 32)`."
        )
    return keys
