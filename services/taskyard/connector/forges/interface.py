"""All that Taskyard needs of a forge. A tracker that hosts no code has only the first half.

Methods translate and decide nothing. Lists are whole, however many pages they take, and oldest first. Every
method may raise a `Problem`. `tests/forge/test_contract.py` holds each forge to this.
"""

from abc import ABC, abstractmethod
from datetime import datetime

from taskyard.connector.forges.api import Api
from taskyard.core.forges.model import Account, Check, Commit, Labelling, Post, Project, Pull, Review, Ticket
from taskyard.v1.credential_pb2 import GitCredential


class Tracker(ABC):
    """The tickets of one project."""

    @abstractmethod
    def changed_tickets(self, since: datetime) -> list[Ticket]:
        """The tickets, open or closed, whose text, labels, state or comments changed at or after this time.

        This is all that an idle repository costs, so it must be one conditional request.
        """

    @abstractmethod
    def labelled_tickets(self, label: str) -> list[Ticket]:
        """The open tickets that have this label."""

    @abstractmethod
    def ticket(self, key: str) -> Ticket:
        """One ticket. Raises `Missing` if it was deleted."""

    @abstractmethod
    def labelling(self, key: str, label: str) -> Labelling | None:
        """The last time that this label, in any letter case, was put on the ticket."""

    @abstractmethod
    def edit_time(self, ticket: Ticket) -> datetime:
        """When its title or body last changed; if the forge cannot tell, the latest time that it can be."""

    @abstractmethod
    def may_write(self, account: Account) -> bool:
        """Whether the account has write access to the project."""

    @abstractmethod
    def posts(self, key: str) -> list[Post]:
        """The ticket's comments, without the forge's own notes of events."""

    @abstractmethod
    def add_post(self, key: str, body: str) -> None:
        """Comment on the ticket."""

    @abstractmethod
    def edit_post(self, key: str, post_id: str, body: str) -> None:
        """Replace the text of one of the ticket's comments."""

    @abstractmethod
    def delete_post(self, key: str, post_id: str) -> None:
        """Delete one of the ticket's comments."""

    @abstractmethod
    def close_ticket(self, key: str) -> None:
        """Close the ticket as done."""

    def reference(self, key: str) -> str:
        """How a pull request's text names the ticket."""
        return f"#{key}"


class CodeHost(ABC):
    """The pull requests and checks of one repository."""

    @abstractmethod
    def project(self) -> Project:
        """The repository. Raises `Moved` if it was renamed, and `NoRights` if it cannot be written to."""

    @abstractmethod
    def may_write(self, account: Account) -> bool:
        """Whether the account has write access to the repository."""

    @abstractmethod
    def template(self) -> str:
        """The default branch's template for pull requests; empty if there is none."""

    @abstractmethod
    def find_pull(self, branch: str, base_branch: str) -> Pull | None:
        """The open pull request from this repository's own branch into that base; else a closed one."""

    @abstractmethod
    def pull(self, number: int) -> Pull:
        """One pull request."""

    @abstractmethod
    def open_pull(self, branch: str, base_branch: str, title: str, body: str) -> Pull:
        """Open a pull request. Raises `Refused` if the branch has an open one already."""

    @abstractmethod
    def edit_pull(self, number: int, body: str) -> None:
        """Replace a pull request's description."""

    @abstractmethod
    def close_pull(self, number: int) -> None:
        """Close a pull request without merging it."""

    @abstractmethod
    def commits(self, number: int) -> list[Commit]:
        """A pull request's commits, also after it was merged or closed. The head is last."""

    @abstractmethod
    def pull_posts(self, number: int) -> list[Post]:
        """The comments on a pull request that belong to no review."""

    @abstractmethod
    def add_pull_post(self, number: int, body: str) -> None:
        """Comment on a pull request."""

    @abstractmethod
    def reviews(self, number: int) -> list[Review]:
        """The submitted reviews. Every comment on a line is in exactly one, and stays there; replies too."""

    @abstractmethod
    def reply(self, number: int, post: Post, body: str) -> None:
        """Answer in the thread of a comment on a line."""

    @abstractmethod
    def checks(self, revision: str) -> list[Check]:
        """The checks of a commit, or of a branch's latest commit."""

    @abstractmethod
    def log_end(self, check: Check) -> str:
        """The end of a check's log; empty if the forge does not have it."""

    @abstractmethod
    def merge(self, number: int, commit: str, method: str, title: str) -> None:
        """Merge by `merge`, `squash` or `rebase`, only if the head is this commit, and overriding no rule.

        A commit that this makes has `title` as its whole message. Raises `Protected` if the forge's rules
        forbid the merge, and `Refused` if the head has moved or the forge is not ready.
        """


class Server(ABC):
    """One forge, as one account sees it."""

    api: Api
    # The most characters that it takes in a comment or a description.
    body_limit = 65_000

    @abstractmethod
    def account(self) -> Account:
        """The account that the connector acts as."""

    @abstractmethod
    def tracker(self, path: str) -> Tracker:
        """The tickets of the repository at this path. This makes no request."""

    @abstractmethod
    def code_host(self, path: str) -> CodeHost:
        """The pull requests of the repository at this path. This makes no request."""

    def git_credential(self, path: str, *, write: bool) -> GitCredential | None:
        """A new, short-lived credential for this repository alone; None if the forge makes none."""
        return None
