"""The optional things that a runtime can do, and which of them a piece of work needs.

A runtime names its capabilities when it connects, and `placement` gives it only work that needs no others.
An older runtime ignores the fields of an assignment that it does not know, so every setting that a runtime
must honour has a capability here.
"""

from collections.abc import Iterable

from taskyard.v1.agent_pb2 import Agent
from taskyard.v1.repository_pb2 import Repository
from taskyard.v1.runtime_stream_pb2 import Command
from taskyard.v1.work_pb2 import Work

FILES = "files"
EARLIER_WORK = "earlier_work"
START_COMMIT = "start_commit"
FOUNDATIONS = "foundations"
LFS_AND_SUBMODULES = "lfs_and_submodules"
SANDBOX = "sandbox"
SKILLS = "skills"
ATTACHMENTS = "attachments"
# No task needs this one. A runtime names it to say that it confines every task, whatever its agent says.
SANDBOX_REQUIRED = "sandbox_required"
# A runtime names each kind of command that it obeys. A provider names `steer` if its tool takes messages
# during a turn.
COMMANDS = ("steer", "pause", "checkpoint")
STEER = "steer"

# Each of these fields of a repository needs, when it is set, the capability of the same name.
REPOSITORY_SETTINGS = ("copy_files", "hooks", "sign", "sparse", "cache", "forge")

_SHA1_DIGITS = 40

# Each description completes the sentence "No suitable runtime can ...".
DESCRIPTIONS = {
    FILES: "handle repositories and checkpoints",
    EARLIER_WORK: "continue from a published branch, now that the checkpoints have expired",
    START_COMMIT: "start from a given commit, as --include-uncommitted needs",
    FOUNDATIONS: "build on the work of another issue, as --after needs",
    LFS_AND_SUBMODULES: "restore work that has LFS content, changes in submodules or SHA-256 names",
    SANDBOX: "confine a task in a sandbox",
    SKILLS: "give a tool the agent's skills",
    ATTACHMENTS: "give a tool the files that are attached in its thread",
    "copy_files": "supply the repository's `copy_files`",
    "hooks": "run the repository's commit hooks",
    "forge": "push to a forge's branch without overwriting people's commits",
    "sign": "sign commits",
    "sparse": "make a sparse checkout",
    "cache": "keep the repository's `cache`",
}


def for_agent(agent: Agent) -> set[str]:
    """The capabilities that every task of this agent needs."""
    return {name for name, used in ((SANDBOX, agent.sandbox.enabled), (SKILLS, agent.skills)) if used}


def for_command(command: Command) -> set[str]:
    """The capabilities that a runtime needs to obey this command."""
    return {command.WhichOneof("kind") or "", *([ATTACHMENTS] if command.steer.attachments else [])}


def for_repositories(repositories: Iterable[Repository]) -> set[str]:
    """The capabilities that the settings of these repositories need."""
    return {name for repository in repositories for name in REPOSITORY_SETTINGS if getattr(repository, name)}


def for_work(works: Iterable[Work]) -> set[str]:
    """The capabilities that restoring or merging this work needs. Without them, some of it would be lost."""
    shares = [share for work in works for share in work.repositories]
    is_plain = all(not s.lfs_part and not s.submodules and len(s.head_commit) <= _SHA1_DIGITS for s in shares)
    return set() if is_plain else {LFS_AND_SUBMODULES}
