"""The tracker's half of a pass: reading a ticket, taking it in, and keeping its status comment."""

from collections.abc import Iterable, Sequence

from taskyard.connector.forges.sites import Site
from taskyard.core import limits
from taskyard.core.forges import text, tickets, wording
from taskyard.core.forges.model import Post, Ticket
from taskyard.core.forges.voices import Voices
from taskyard.v1.forge_link_pb2 import ForgeLink, ForgeNews


def read(site: Site, ticket: Ticket, voices: Voices) -> tickets.Reading:
    """A ticket with its comments, and with who labelled it."""
    tracker, label = site.tracker, site.repository.intake.label
    labelling = tracker.labelling(ticket.key, label) if label and ticket.has_label(label) else None
    posts = tracker.posts(ticket.key)
    is_wanted = labelling or any(voices.calls_bot(post.body) for post in posts)
    # This is read after the text, so that an edit in between counts against the text.
    edit_time = tracker.edit_time(ticket) if is_wanted and not voices.may_steer(ticket.author) else None
    return tickets.Reading(ticket, posts, labelling, edit_time)


def template(site: Site) -> str:
    """The form that the agent's answer should have, if that becomes a pull request's description."""
    return site.host.template() if site.repository.pull_request else ""


def take_in(site: Site, ticket: Ticket) -> ForgeLink | None:
    """Make the issue of a ticket that has none, if a person who may do so has handed it over."""
    if not ticket.is_open:
        return None
    voices = site.voices(site.tracker)
    reading = read(site, ticket, voices)
    if not (given := tickets.hand_overs(reading, voices, site.set_up_time)):
        return None
    if not given[-1].covers(reading):
        show_status(site, ticket.key, reading.posts, wording.EDITED_AFTER_HAND_OVER, voices)
        return None
    request = tickets.intake(reading, voices, given, template(site))
    request.repository = site.repository.id
    drop_oldest(request.news)
    return site.client.forge_links.TakeInTicket(request).link


def drop_oldest(news: Sequence[ForgeNews]) -> None:
    """Empty the oldest of more news than one call takes. No prompt would have room for them either."""
    room = limits.PAGE_BYTES
    for each in reversed(news):
        each.body = each.body if len(each.body) < 100_000 else f"{each.body[:100_000]} [shortened]"
        if (room := room - each.ByteSize()) < 0:
            each.CopyFrom(ForgeNews(key=each.key))


def show_status(site: Site, key: str, posts: Iterable[Post], body: str, voices: Voices) -> None:
    """Make sure that the ticket has exactly one status comment, and that it says this."""
    own = [post for post in posts if voices.is_own(post) and text.mark_of(post.body) == wording.STATUS_MARK]
    if not own:
        site.tracker.add_post(key, body)
    elif not text.is_same(own[0].body, body):
        site.tracker.edit_post(key, own[0].id, body)
    # A request of a connector that died may have arrived after its successor looked.
    for extra in own[1:]:
        site.tracker.delete_post(key, extra.id)
