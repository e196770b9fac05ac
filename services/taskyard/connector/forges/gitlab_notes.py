"""GitLab's notes as comments and reviews. Its API has no reviews, so they are pieced together from notes."""

import re
from collections.abc import Collection, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from taskyard.core.forges.model import Account, Post, Review, Verdict

# What GitLab itself notes when somebody submits a review.
_VERDICTS = {
    "approved this merge request": Verdict.APPROVED,
    "requested changes": Verdict.CHANGES_REQUESTED,
    "left review comments": Verdict.COMMENTED,
}
# The notes of one review are published one after the other, at most this far apart.
_GAP = timedelta(seconds=5)
# A note's author has no field that tells a bot, but GitLab gives its bots names like these.
_BOT = re.compile(r"(project|group)_\d+_bot|service_account_")


def time_of(text: str) -> datetime:
    """One of GitLab's times."""
    return datetime.fromisoformat(text).astimezone(UTC)


def account_of(user: Any) -> Account:
    """One of GitLab's users. A deleted one may be null."""
    if not user:
        return Account("ghost", is_bot=True)
    return Account(user["username"], str(user["id"]), bool(user.get("bot") or _BOT.match(user["username"])))


def is_comment(note: Any) -> bool:
    """Whether a person wrote it for all to read. An agent might repeat an internal note in public."""
    return not (note["system"] or note.get("internal") or note.get("confidential"))


def post_of(note: Any, page: str) -> Post:
    """A note on the issue or merge request whose address is `page`."""
    position = note.get("position") or {}
    return Post(
        id=str(note["id"]),
        author=account_of(note["author"]),
        body=note["body"],
        create_time=time_of(note["created_at"]),
        url=f"{page}#note_{note['id']}",
        path=position.get("new_path") or position.get("old_path") or "",
        line=position.get("new_line") or -(position.get("old_line") or 0),
        thread=note.get("thread", ""),
    )


def notes_of(discussions: list[Any]) -> list[Any]:
    """The notes of all threads, oldest first. Each gains its thread's ID, and its place in the diff."""
    notes = (
        note | {"thread": thread["id"], "position": thread["notes"][0].get("position")}
        for thread in discussions
        for note in thread["notes"]
    )
    return sorted(notes, key=lambda note: note["id"])


def reviews_of(
    notes: list[Any], versions: list[Any], approvers: Collection[str], page: str, now: datetime
) -> Iterator[Review]:
    """The reviews among a merge request's notes. Each is of the commit that was the head when it began."""
    pushes = sorted((time_of(each["created_at"]), each["id"], each["head_commit_sha"]) for each in versions)
    for batch in _batches(notes, now):
        first = post_of(batch[0], page)
        verdict = _verdict(batch[-1]) or Verdict.COMMENTED
        if verdict == Verdict.APPROVED and first.author.login not in approvers:  # It was taken back or reset.
            verdict = Verdict.COMMENTED
        commit = next((head for time, _, head in reversed(pushes) if time < first.create_time), "")
        posts = tuple(post_of(note, page) for note in batch if not note["system"])
        yield Review(first.id, first.author, verdict, commit, "", first.create_time, posts, first.url)


def _verdict(note: Any) -> Verdict | None:
    return _VERDICTS.get(note["body"]) if note["system"] else None


def _batches(notes: list[Any], now: datetime) -> Iterator[list[Any]]:
    """Runs of one person's comments on lines, each ended by a verdict, a pause or somebody else."""
    batch: list[Any] = []
    for note in notes:
        if not (_verdict(note) or (note["position"] and is_comment(note))):
            continue
        if batch and not _continues(batch[-1], note):
            yield batch
            batch = []
        batch.append(note)
        if _verdict(note):
            yield batch
            batch = []
    # A review is acted on only once, so one that may still grow is held back.
    if batch and now - time_of(batch[-1]["created_at"]) > 2 * _GAP:
        yield batch


def _continues(last: Any, note: Any) -> bool:
    pause = time_of(note["created_at"]) - time_of(last["created_at"])
    return account_of(note["author"]) == account_of(last["author"]) and pause <= _GAP
