"""What the runtime remembers of a checkout, and what it finds there at one moment."""

import hashlib
from dataclasses import dataclass, field
from functools import cache

from pydantic import BaseModel

_FOUNDER = "Taskyard <taskyard@localhost> 1000000000 +0000"


@dataclass(frozen=True)
class Root:
    """The empty commit from which work without a base starts.

    It is the same everywhere, so that a line always has a head, any two lines can be merged, and an empty
    scratch folder needs no git at all.
    """

    commit: str
    tree: str
    text: bytes


@cache
def root_of(object_format: str) -> Root:
    """The root commit in a repository whose objects are named by `sha1` or `sha256`."""

    def name(kind: bytes, content: bytes) -> str:
        stored = b"%b %d\0%b" % (kind, len(content), content)
        return hashlib.new(object_format, stored, usedforsecurity=False).hexdigest()

    tree = name(b"tree", b"")
    text = f"tree {tree}\nauthor {_FOUNDER}\ncommitter {_FOUNDER}\n\nStart with no files\n".encode()
    return Root(name(b"commit", text), tree, text)


class CheckoutState(BaseModel):
    """The part of a work folder's `state.json` that describes one checkout."""

    url: str = ""
    object_format: str = "sha1"
    clones: list[str] = []  # The clones that it borrows from. There are several if its URL has changed.
    base: str = ""
    base_branch: str = ""
    foundations: dict[
        int, str
    ] = {}  # By issue number, the commits of the blockers' work that it is built on.
    start: str = ""  # The head when the task began. It is empty while the files are not whole.
    sparse: list[str] = []
    setup: str = ""  # The set-up command that has run.
    copied: dict[str, str] = {}  # The digest of each of the `copy_files` that was ever put here, by path.
    published: str = ""  # The last head that reached the repository.
    pushed: str = ""
    pull_request_url: str = ""
    submodules: dict[str, "CheckoutState"] = {}  # They are keyed by their paths.
    module_name: str = ""  # A submodule's name in `.gitmodules`.
    recorded: str = ""  # A submodule's head when the runtime last saw its parent point to it.

    def all_clones(self) -> set[str]:
        """The names of the clones that the checkout and its submodules borrow from."""
        return set(self.clones).union(*(each.all_clones() for each in self.submodules.values()))


@dataclass(frozen=True)
class Snapshot:
    """A checkout's files at one moment, as git objects."""

    head: str
    tree: str  # The files as they are.
    tip: str  # The head, or a commit on top of it with that tree.
    unsaved: dict[str, str] = field(default_factory=dict)  # Why each path that the tree lacks was left out.
    submodules: dict[str, "Snapshot"] = field(default_factory=dict)

    @property
    def content(self) -> tuple[str, str]:
        """What two snapshots share if they hold the same work."""
        return self.head, self.tree
