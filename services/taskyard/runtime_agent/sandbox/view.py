"""Which files exist for a sandboxed program, and which of them it may change."""

import enum
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

_MOST_LINKS = 40  # as in Linux


class Access(enum.IntEnum):
    """What a program may do with a path and all that lies below it."""

    NONE = 0
    READ = 1
    WRITE = 2


@dataclass(frozen=True)
class View:
    """A path has the access of the nearest rule above it, and none if there is no such rule.

    Paths are strings, because a view is worked out for every program and `pathlib` would be the slow part.
    """

    rules: Mapping[str, Access] = field(default_factory=dict)  # by real path
    links: Mapping[str, str] = field(default_factory=dict)  # the symbolic links that lead to those paths

    def with_paths(self, access: Access, paths: Iterable[Path | str]) -> "View":
        """This view with a rule for each path that exists. Of two rules for one path, the wider holds."""
        rules, links = dict(self.rules), dict(self.links)
        for path in paths:
            real, on_the_way = follow(str(path))
            if os.path.lexists(real):
                rules[real] = max(access, rules.get(real, access))
                links |= on_the_way if access else {}
        return View(rules, links)

    def with_grant(self, access: Access, path: Path, real: Path) -> "View":
        """This view with a rule for the `real` path that was checked, wherever `path` leads by now."""
        rules = {**self.rules, str(real): max(access, self.rules.get(str(real), access))}
        return View(rules, {**self.links, **follow(str(path))[1]})

    def access(self, path: str) -> Access:
        """What a program may do with this real path."""
        return _nearest(self.rules, path)

    def changes(self) -> Iterator[tuple[str, Access]]:
        """The rules that make a difference, with each folder before what lies in it.

        Nothing below a writable folder has a rule of its own. The program could put a link in its place,
        and the next sandbox would then show whatever that link leads to.
        """
        kept: dict[str, Access] = {}
        for path, access in sorted(self.rules.items()):
            if _nearest(kept, path) not in (access, Access.WRITE):
                kept[path] = access
                yield path, access


def follow(path: str) -> tuple[str, dict[str, str]]:
    """The real path, and the target of each symbolic link on the way to it."""
    real, left, links, followed = "", path.split("/")[::-1], {}, 0
    while left:
        name = left.pop()
        if name == "..":
            real = real.rpartition("/")[0]
        elif name not in ("", "."):
            step = f"{real}/{name}"
            if followed < _MOST_LINKS and os.path.islink(step):  # noqa: PTH114
                links[step] = target = os.readlink(step)  # noqa: PTH115
                left += target.split("/")[::-1]
                real, followed = "" if target.startswith("/") else real, followed + 1
            else:
                real = step
    return real or "/", links


def _nearest(rules: Mapping[str, Access], path: str) -> Access:
    while path and path not in rules:
        path = path.rpartition("/")[0]
    return rules.get(path or "/", Access.NONE)
