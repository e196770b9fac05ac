"""What this layer announces."""

from dataclasses import dataclass

from taskyard.v1.issue_pb2 import Issue


@dataclass(frozen=True)
class IssueMoved:
    """An issue was given a status, which may be the one that it had, with another cause."""

    issue: Issue
