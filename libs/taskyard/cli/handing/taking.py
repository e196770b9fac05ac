"""Holding an issue's agents off, and bringing its files into the clone."""

import socket
from pathlib import Path

from taskyard.cli import terminal, views
from taskyard.cli.checkout import check_out, choose_repository
from taskyard.cli.git import git, must
from taskyard.cli.handing.record import Taken
from taskyard.cli.stored_work import require_base
from taskyard.cli.uncommitted import commit_of_files, untracked_paths
from taskyard.client import Client
from taskyard.core import branches
from taskyard.core.errors import FailedPrecondition, TaskyardError
from taskyard.v1 import takeover_pb2 as pb
from taskyard.v1.event_pb2 import EventFilter
from taskyard.v1.issue_pb2 import Issue


def take(
    client: Client, before: Issue, clone: Path, repository: str | None, branch: str | None
) -> tuple[Issue, Taken]:
    """Take an issue over in this clone. If it is held here already, no file changes."""
    taken = Taken.read(clone, before)
    if not taken.is_current(before):
        # What can be seen to fail is refused now, before a running agent is stopped for nothing.
        if latest := branches.latest(before):
            require_base(choose_repository(latest.work, clone, repository), clone)
        if not _has_only_returned_changes(clone, taken):
            _refuse_changes(clone)
    place = before.takeover.clone if taken.is_current(before) else f"{socket.gethostname()}:{clone}"
    issue = client.takeovers.TakeIssue(pb.TakeIssueRequest(issue=before.id, clone=place)).issue
    if taken.is_current(issue):
        return issue, taken
    if before.takeover.clone not in ("", place):
        terminal.warn(f"You held it in {before.takeover.clone}. What you did there stays there.")
    try:
        _bring_files(client, issue, clone, taken, repository, branch)
    except TaskyardError:
        if not before.HasField("takeover"):
            client.takeovers.HandBackIssue(pb.HandBackIssueRequest(issue=issue.id))
        raise
    return issue, taken


def taken_work(client: Client, issue: Issue) -> pb.GetTakenWorkResponse:
    """Where a held issue's files and session are stored. This waits until the agent's tool has ended."""

    def read() -> pb.GetTakenWorkResponse:
        return client.takeovers.GetTakenWork(pb.GetTakenWorkRequest(issue=issue.id))

    if (found := read()).ready:
        return found
    terminal.remark(f"Waiting for {issue.assignee} to stop, and for its files to be saved.")
    return next(found for found in client.watch(read, EventFilter(issue=issue.id)) if found.ready)


def _bring_files(
    client: Client, issue: Issue, clone: Path, taken: Taken, repository: str | None, branch: str | None
) -> None:
    files = taken_work(client, issue).files
    if not files.final:
        terminal.warn(
            f"The runtime is gone, so these are the files that it saved {views.when(files.create_time)}."
        )
    if _has_only_returned_changes(clone, taken):
        _drop_returned_changes(clone, taken)
    share, taken.branch = check_out(
        client, files.work, repository, branch, switch=True, given_before=taken.commit
    )
    taken.takeover_id, taken.repository, taken.commit = issue.takeover.id, share.name, branches.tip(share)
    taken.untracked, taken.has_session = untracked_paths(clone), False
    taken.write(clone, issue)


def _refuse_changes(clone: Path) -> None:
    if git(clone, "status", "--porcelain", "--untracked-files=no").stdout:
        raise FailedPrecondition(f"{clone} has uncommitted changes; commit or stash them first.")


def _has_only_returned_changes(clone: Path, taken: Taken) -> bool:
    """Whether the clone's uncommitted files are exactly those that were last handed back from it."""
    if not taken.returned or git(clone, "ls-files", "--unmerged").stdout:
        return False
    returned, now = (
        git(clone, "show", "--no-patch", "--no-show-signature", "--format=%T %P", commit).stdout
        for commit in (taken.returned, commit_of_files(clone, taken.untracked))
    )
    return returned == now


def _drop_returned_changes(clone: Path, taken: Taken) -> None:
    """Clear the way for the agent's work, which holds these changes. A ref keeps them too."""
    advice = "commit or stash your changes"
    head = must(clone, advice, "rev-parse", "HEAD")
    must(clone, advice, "reset", "--quiet", "--mixed", taken.returned)
    must(clone, advice, "reset", "--quiet", "--keep", head)
