"""What a forge holds, in words that fit all forges. Times are on the forge's clock, with a time zone."""

from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto


@dataclass(frozen=True)
class Account:
    """Somebody on the forge."""

    login: str
    id: str = ""  # This is for forges that look up rights by a number.
    is_bot: bool = False


@dataclass(frozen=True)
class Ticket:
    """An issue in a tracker. The word keeps it apart from Taskyard's own issues."""

    key: str  # Such as `12`, or `SHOP-12`.
    url: str
    title: str
    body: str
    author: Account
    labels: tuple[str, ...]
    is_open: bool
    create_time: datetime
    update_time: datetime

    def has_label(self, label: str) -> bool:
        """Whether it has this label, in any letter case."""
        return label.casefold() in (each.casefold() for each in self.labels)


@dataclass(frozen=True)
class Labelling:
    """The moment at which somebody put a label on a ticket."""

    id: str
    account: Account
    time: datetime


@dataclass(frozen=True)
class Post:
    """A comment on a ticket or a pull request. One on a line of the diff also has the last three fields."""

    id: str
    author: Account
    body: str
    create_time: datetime
    url: str = ""
    path: str = ""
    line: int = 0  # In the new file; negative in the old file; 0 if it is on no line.
    thread: str = ""  # Whatever the forge needs in order to reply in the same thread.


class Verdict(Enum):
    """What a review concludes."""

    COMMENTED = auto()  # A dismissed review also counts as this.
    APPROVED = auto()
    CHANGES_REQUESTED = auto()


@dataclass(frozen=True)
class Review:
    """A submitted review, with its comments on lines."""

    id: str
    author: Account
    verdict: Verdict
    commit: str  # The commit that was reviewed.
    body: str
    time: datetime
    posts: tuple[Post, ...] = ()
    url: str = ""


class Outcome(Enum):
    """Where a check stands."""

    PENDING = auto()  # A check that was cancelled, or that waits for a person, also counts as this.
    PASSED = auto()  # A check that was skipped, or that may fail, also counts as this.
    FAILED = auto()


@dataclass(frozen=True)
class Check:
    """The latest result of one CI job or commit status."""

    name: str
    outcome: Outcome
    summary: str = ""
    url: str = ""
    job: str = ""  # Whatever the forge needs in order to fetch the log; empty if it has none.


@dataclass(frozen=True)
class Pull:
    """A pull request, which GitLab calls a merge request."""

    number: int
    url: str
    body: str
    branch: str
    base_branch: str
    head_commit: str
    is_open: bool
    is_draft: bool = False
    has_conflict: bool = False  # False for as long as the forge has not worked it out.
    is_merged: bool = False
    merge_commit: str = ""
    merged_by: str = ""


@dataclass(frozen=True)
class Commit:
    """One commit of a pull request."""

    id: str
    message: str


@dataclass(frozen=True)
class Project:
    """A repository as the forge knows it."""

    path: str  # Such as `team/shop`.
    default_branch: str
