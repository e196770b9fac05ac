"""The secrets that a runtime's owner allows, and which of them a task is granted."""

import os
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from taskyard.v1.runtime_stream_pb2 import Assignment

# A URL with any of these may lead somewhere other than where it seems to.
_MISLEADING = re.compile(r"\.\.|[%?#\\\s]")


class Secrets:
    """Each is allowed as `NAME`, for every task, or as `NAME@URL`, for tasks in matching repositories."""

    def __init__(self, allowed: Iterable[str]) -> None:
        self._urls: dict[str, list[str]] = {}
        for entry in allowed:
            name, _, url = entry.partition("@")
            self._urls.setdefault(name, []).append(url)
        self.allowed = {name: os.environ[name] for name in self._urls if name in os.environ}
        self.unset = [name for name in self._urls if name not in self.allowed]

    def granted(self, assignment: Assignment) -> dict[str, str]:
        """The values of those that the agent names and this task may have."""
        names = assignment.agent.secrets
        return {name: self.allowed[name] for name in names if not self.why_withheld(name, assignment)}

    def why_withheld(self, name: str, assignment: Assignment) -> str:
        """A sentence for the task's log; empty if the task may have the secret."""
        if name not in self.allowed:
            return f"The secret {name} is left out: set it for the runtime, and pass --allow-secret {name}."
        patterns, urls = self._urls[name], [repository.url for repository in assignment.files.repositories]
        if "" in patterns or (urls and all(any(_matches(url, each) for each in patterns) for url in urls)):
            return ""
        allowed = ", ".join(map(_plain, patterns))
        return f"The secret {name} is left out: the runtime allows it only for work in {allowed} alone."


def _matches(url: str, pattern: str) -> bool:
    url, pattern = _plain(url), _plain(pattern)
    if url == pattern:
        return True
    parts, wanted = url.split("/"), pattern.split("/")  # so that a `*` cannot reach from a host into a path
    return not _MISLEADING.search(url) and len(parts) == len(wanted) and all(map(fnmatchcase, parts, wanted))


def _plain(url: str) -> str:
    """A URL without its login, a final slash or `.git`."""
    return re.sub(r"^(\w+://)[^/?#\\]*@", r"\1", url).rstrip("/").removesuffix(".git")
