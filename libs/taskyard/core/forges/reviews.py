"""Reviews: the follow-ups that they start, whose approval counts, and the agent's replies."""

import re
from collections.abc import Collection, Iterator, Sequence

from taskyard.core.forges import text
from taskyard.core.forges.model import Post, Review, Verdict
from taskyard.core.forges.voices import NOTE, Voices
from taskyard.v1 import forge_link_pb2 as pb

_HOW_TO_REPLY = (
    "End your answer with a paragraph for each numbered comment, which begins like `Reply {id}:`. "
    "Each is posted in that comment's thread."
)
_REPLY = re.compile(r"(?im)^[ \t>*_`#-]{0,8}Reply (?:to )?(?:comment )?#?([\w-]+)[*_`]{0,3}:[*_`]{0,3}[ \t]*")
_VERBS = {
    Verdict.APPROVED: "approves",
    Verdict.CHANGES_REQUESTED: "asks for changes to",
    Verdict.COMMENTED: "comments on",
}


def news_of(
    reviews: Sequence[Review], voices: Voices, handled: Collection[str], *, wake: bool
) -> Iterator[pb.ForgeNews]:
    """One piece of news for each new review, with its comments on lines. A plain approval wakes nobody."""
    for review in reviews:
        posts = [post for post in review.posts if not voices.is_own(post)]
        is_empty = review.verdict == Verdict.COMMENTED and not (posts or review.body.strip())
        if is_empty or (key := f"review:{review.id}") in handled:
            continue
        asks = bool(posts) or review.verdict != Verdict.APPROVED
        wakes = wake and asks and voices.may_steer(review.author)
        parts = [f"{review.author.login} {_VERBS[review.verdict]} commit {review.commit[:8]}."]
        parts += [voices.as_read(review.author, review.body)] if review.body.strip() else []
        parts += [f"Comment {p.id}, on {_place(p)}:\n{voices.as_read(p.author, p.body)}" for p in posts]
        if wakes and posts:
            parts.insert(1, _HOW_TO_REPLY.format(id=posts[0].id))
        kind = pb.FORGE_NEWS_KIND_REVIEW if wakes else NOTE
        yield pb.ForgeNews(key=key, kind=kind, account=review.author.login, body="\n\n".join(parts))


def _place(post: Post) -> str:
    line = f" line {post.line}" if post.line > 0 else f" former line {-post.line}" if post.line else ""
    return f"{text.quoted(post.path)!r}{line}"


def with_verdict(reviews: Sequence[Review], voices: Voices, verdict: Verdict, commit: str) -> list[str]:
    """The people whose last word is this verdict, on this very commit. The bot never counts."""
    last = {each.author.login: each for each in reviews if each.verdict != Verdict.COMMENTED}
    return [
        login
        for login, review in last.items()
        if (review.verdict, review.commit) == (verdict, commit)
        and not voices.is_own_account(review.author)
        and voices.may_steer(review.author)
    ]


def split_answer(answer: str, reviews: Sequence[Review]) -> tuple[str, list[tuple[Post, str]]]:
    """An agent's answer as what is for everyone, and what is for the thread of each comment."""
    posts = {post.id: post for review in reviews for post in review.posts}
    starts = [found for found in _REPLY.finditer(answer) if found[1] in posts]
    ends = [*(found.start() for found in starts), len(answer)]
    replies: dict[str, str] = {}
    for found, end in zip(starts, ends[1:], strict=True):
        replies[found[1]] = f"{replies.get(found[1], '')}\n\n{answer[found.end() : end]}".strip()
    return answer[: ends[0]].strip(), [(posts[name], reply) for name, reply in replies.items() if reply]
