"""Getting the commits of earlier work into a checkout: from this runtime if it has them, else the store."""

import re
import tempfile
from collections.abc import Iterable
from contextlib import suppress

from taskyard.core.errors import DataLoss, NotFound
from taskyard.runtime_agent.files import bundles
from taskyard.runtime_agent.files.checkout import ROOT, Checkout
from taskyard.runtime_agent.files.context import FilesContext
from taskyard.runtime_agent.files.errors import ProgramFailed, trying_to
from taskyard.runtime_agent.files.packing import tip_of
from taskyard.v1.work_pb2 import Checkpoint, RepositoryWork, Work


def share_of(checkout: Checkout, repositories: Iterable[RepositoryWork]) -> RepositoryWork | None:
    """The part of some work that belongs in this checkout. Either its name or its URL may have changed."""
    url = checkout.state.url
    related = [
        work for work in repositories if work.url == url or (url and work.url and work.name == checkout.name)
    ]
    return max(related, key=lambda work: (work.url == url, work.name == checkout.name), default=None)


async def fetch(
    context: FilesContext,
    checkout: Checkout,
    work: Work,
    share: RepositoryWork,
    checkpoint: Checkpoint | None = None,
) -> None:
    """Make sure of the share's commits. Raises ProgramFailed or TaskyardError if they are not to be had."""
    tip = tip_of(share)
    others = filter(None, (share.base_commit, share.start_commit, share.snapshot_commit))
    if not all(re.fullmatch("[0-9a-f]{40}", commit) for commit in (share.head_commit, *others)):
        raise DataLoss("it names something that is no commit")
    if tip == ROOT:
        return
    if checkout.state.url:
        with trying_to(f"fetch {share.base_commit[:12]}, which the work in {checkout.name} builds on"):
            await context.clones.of(checkout.state.url).require(share.base_commit)
    elif not checkout.git_dir.exists():
        await checkout.create()
    if await checkout.git.resolve(tip):
        return
    if maker := context.line_of(work.task_id):
        with suppress(ProgramFailed):
            await bundles.copy(
                maker.checkout(share.name).git, checkout.git, share.base_commit, tip, context.root
            )
            return
    if not checkpoint and not work.checkpoint_id:
        raise NotFound("it has no checkpoint, and is not on this runtime")
    checkpoint = checkpoint or await context.store.get(work.checkpoint_id)
    with tempfile.TemporaryFile(dir=context.root) as bundle:
        await context.store.download(checkpoint, share.bundle_part, bundle)
        await bundles.read(checkout.git, bundle)
    if not await checkout.git.resolve(tip):
        raise DataLoss(f"its bundle lacks the commit {tip[:12]}")


async def find_published(context: FilesContext, checkout: Checkout, commit: str) -> bool:
    """Whether the checkout has the commit, or can get it from the repository."""
    if checkout.state.url and not await checkout.git.resolve(commit):
        with suppress(ProgramFailed):
            await context.clones.of(checkout.state.url).require(commit)
    return bool(await checkout.git.resolve(commit))
