"""Handing an issue back with the user's commits, uncommitted files and conversation."""

import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from taskyard.checkpoints import sessions
from taskyard.cli.checkout import contains
from taskyard.cli.git import git, must
from taskyard.cli.handing.conversation import Conversation
from taskyard.cli.handing.packing import pack_share
from taskyard.cli.handing.record import Taken
from taskyard.cli.handing.taking import taken_work
from taskyard.cli.uncommitted import commit_of_files
from taskyard.client import Client
from taskyard.core import takeovers
from taskyard.core.errors import DataLoss, FailedPrecondition
from taskyard.core.remedies import Remedy
from taskyard.v1 import takeover_pb2 as pb
from taskyard.v1.issue_pb2 import Issue
from taskyard.v1.work_pb2 import Checkpoint, DiffSummary

_REFS = "refs/taskyard/handed-back"


@dataclass(frozen=True)
class Returned:
    """What a hand-back carried, and the store's answer to it."""

    answer: pb.HandBackIssueResponse
    changes: DiffSummary
    has_turns: bool  # Whether the conversation had grown.


def hand_back(client: Client, issue: Issue, clone: Path, note: str) -> Returned:
    """Send what the user has done in this clone, and end the takeover. No file or branch here changes."""
    taken = _require_taken_here(issue, clone)
    found, tip = taken_work(client, issue), commit_of_files(clone, taken.untracked)
    checkpoint = Checkpoint(
        work=found.files.work, session_id=found.session.session_id, provider=found.session.provider
    )
    share = next(each for each in checkpoint.work.repositories if each.name == taken.repository)
    request = pb.HandBackIssueRequest(issue=issue.id, note=note)
    with tempfile.TemporaryDirectory() as temporary:
        own = Conversation(clone, found.session).export(Path(temporary, "own")) if taken.has_session else None
        longer = own if own and own.digest() != taken.session_digest else None
        if tip != taken.commit or longer:
            (folder := Path(temporary, "parts")).mkdir()
            names = (
                part.name for part in found.files.parts if part.name not in (sessions.PART, share.bundle_part)
            )
            _download(client, found.files, names, folder)
            if longer:
                longer.pack(folder / sessions.PART)
                taken.session_digest = longer.digest()
            elif found.HasField("session"):
                _download(client, found.session, [sessions.PART], folder)
            pack_share(clone, folder, checkpoint.work, share, taken.commit, tip)
            request.upload_id = client.upload_hand_back(issue.id, checkpoint, folder)
    answer = client.takeovers.HandBackIssue(request)
    must(clone, "the issue is handed back all the same", "update-ref", f"{_REFS}/{tip}", tip)
    taken.takeover_id, taken.returned = "", tip
    taken.write(clone, issue)
    return Returned(answer, share.task_changes if request.upload_id else DiffSummary(), bool(longer))


def _require_taken_here(issue: Issue, clone: Path) -> Taken:
    if not (taken := Taken.read(clone, issue)).is_current(issue):
        release = Remedy.RELEASE_ISSUE.command(issue=issue.number)
        raise FailedPrecondition(
            f"Issue {issue.number} was not taken in {clone}: it is held by {takeovers.who_and_where(issue)}. "
            f"Hand it back from there, or without that work with `{release}`.",
            "WRONG_CLONE",
        )
    is_on_branch = git(clone, "branch", "--show-current").stdout.strip() == taken.branch
    if not (is_on_branch or contains(clone, "HEAD", taken.commit)):
        raise FailedPrecondition(
            f"What is checked out is not the issue's work; run `git switch {taken.branch}`."
        )
    return taken


def _download(client: Client, checkpoint: Checkpoint, names: Iterable[str], folder: Path) -> None:
    for name in names:
        if Path(name).name != name:
            raise DataLoss(f"The checkpoint has a part whose name is a path: {name!r}.")
        with (folder / name).open("wb") as file:
            client.download(checkpoint.id, name, file)
