"""Webhook deliveries that come in: whether the sender knows the key, and whether the event is wanted."""

import base64
import hmac
import re
from collections.abc import Collection, Sequence

from taskyard.core import times
from taskyard.core.errors import InvalidArgument, Unauthenticated
from taskyard.core.text import headline
from taskyard.v1.autopilot_pb2 import WebhookProof

PING = "ping"  # GitHub sends this event when a webhook is set up.

_MOST_EVENTS = 100
_EVENT = re.compile(r"[a-z0-9_-]{1,60}(\.[a-z0-9_-]{1,60})?")
_CLOCK_TOLERANCE = 5 * times.MINUTE


def check(key: str, payload: bytes, proof: WebhookProof, now: int) -> None:
    """Refuse a delivery unless the strongest proof that it carries shows that its sender has the key."""
    if proof.standard_signatures:
        is_right = _has_standard_signature(key, payload, proof)
        sent = int(proof.timestamp) if re.fullmatch("[0-9]{1,12}", proof.timestamp) else 0
        if is_right and abs(now - sent * times.SECOND) > _CLOCK_TOLERANCE:
            raise Unauthenticated(
                "The delivery was signed more than 5 minutes from now; check both clocks.", "BAD_SIGNATURE"
            )
    elif proof.token and not proof.signature:
        is_right = hmac.compare_digest(proof.token.encode(), key.encode())
    else:
        given = proof.signature.lower().removeprefix("sha256=").encode()
        is_right = hmac.compare_digest(given, hmac.digest(key.encode(), payload, "sha256").hex().encode())
    if not is_right:
        raise Unauthenticated("The signature is missing, or does not match the payload.", "BAD_SIGNATURE")


def _has_standard_signature(key: str, payload: bytes, proof: WebhookProof) -> bool:
    """Check by Standard Webhooks. Its library is not used, since that takes only text and its own clock."""
    try:
        secret = base64.b64decode(key.removeprefix("whsec_") + "==")
    except ValueError:
        return False
    # Decoding skips what is not base64, and could leave so little of a key that it is easy to guess.
    if not re.fullmatch(r"(whsec_)?[A-Za-z0-9+/]+=*", key) or not secret:
        return False
    signed = hmac.new(secret, f"{proof.message_id}.{proof.timestamp}.".encode(), "sha256")
    signed.update(payload)
    expected = b"v1," + base64.b64encode(signed.digest())
    return any(hmac.compare_digest(each, expected) for each in proof.standard_signatures.encode().split())


def event_name(written: str) -> str:
    """An event's name in one spelling. GitLab's `Merge Request Hook` becomes `merge_request`."""
    return "_".join(written.lower().split()).removesuffix("_hook")


def tidy_events(events: Sequence[str]) -> list[str]:
    """Check the events that an autopilot names, and spell each one way."""
    if len(events) > _MOST_EVENTS:
        raise InvalidArgument(f"events: list at most {_MOST_EVENTS}.")
    for event in events:
        if not _EVENT.fullmatch(event_name(event)):
            raise InvalidArgument(f"events: write {headline(event)!r} like push or issues.opened.")
    return list(dict.fromkeys(map(event_name, events)))


def why_ignored(event: str, wanted: Collection[str]) -> str:
    """Why this event, such as `issues.opened`, starts nothing; empty if it starts work."""
    event = event_name(event)
    kind = event.partition(".")[0]
    if kind == PING:
        return "The webhook works. A ping starts nothing."
    if not wanted or event in wanted or kind in wanted:
        return ""
    return f"The autopilot's `events` do not include {headline(event) or 'deliveries that name no event'}."
