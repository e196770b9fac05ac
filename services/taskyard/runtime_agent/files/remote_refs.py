"""The branches and tags that a repository lists."""

import re
import unicodedata
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate


@dataclass(frozen=True)
class RemoteRefs:
    """What `git ls-remote --symref` says of HEAD, the branches and the tags."""

    commits: dict[str, str] = field(default_factory=dict)  # They are keyed by the refs' full names.
    head_ref: str = ""

    @classmethod
    def parse(cls, listing: str) -> "RemoteRefs":
        """Read that command's output."""
        found = re.findall(r"^(\w+)\t(HEAD|refs/(?:heads|tags)/[^^\n]+)$", listing, re.M)
        head = re.search(r"^ref: (refs/heads/.+)\tHEAD$", listing, re.M)
        return cls({name: commit for commit, name in found}, head[1] if head else "")

    @property
    def object_format(self) -> str:
        """`sha1` or `sha256`, or empty for a repository with no commits."""
        return {0: "", 40: "sha1", 64: "sha256"}[len(next(iter(self.commits.values()), ""))]

    @property
    def default_branch(self) -> str:
        """The branch that HEAD names. Empty if HEAD is detached, or if it is unclear which is meant."""
        branches = [name for name in self.commits if name.startswith("refs/heads/")]
        # A bare repository's HEAD often names a branch that nobody ever pushed.
        only = branches[0] if len(branches) == 1 and "HEAD" not in self.commits else ""
        return (self.head_ref if self.head_ref in self.commits else only).removeprefix("refs/heads/")

    @cached_property
    def clashing(self) -> dict[str, str]:
        """The refs that a case-insensitive disk could not hold beside HEAD's branch and those before them."""
        files: set[str] = set()
        folders: set[str] = set()
        clashing = {}
        for name in sorted(self.commits, key=lambda name: (name != self.head_ref, name)):
            parts = unicodedata.normalize("NFC", name).casefold().split("/")
            *above, path = accumulate(parts, lambda folder, part: f"{folder}/{part}")
            if path in files or path in folders or not files.isdisjoint(above):
                clashing[name] = self.commits[name]
            else:
                files.add(path)
                folders.update(above)
        return clashing
