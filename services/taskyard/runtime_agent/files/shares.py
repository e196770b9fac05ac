"""Shares: the part of a task's `Work` that describes one checkout, as a `RepositoryWork`."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence

from taskyard.runtime_agent.files import bases, changes
from taskyard.runtime_agent.files.checkout import Checkout
from taskyard.runtime_agent.files.checkout_state import Snapshot
from taskyard.v1.work_pb2 import RepositoryWork

_LISTED_PATHS = 50


async def describe(checkout: Checkout, here: Snapshot) -> RepositoryWork:
    """The share for a snapshot of the checkout, without the names of any checkpoint's parts."""
    share = await _commits(checkout, here)
    line_origin, share.left_out_issues[:] = await bases.line_origin(checkout, here.tip)
    share.total_changes.CopyFrom(await changes.summarise(checkout, line_origin, here.tip))
    origin = await bases.task_origin(checkout)
    share.task_changes.CopyFrom(
        share.total_changes if origin == line_origin else await changes.summarise(checkout, origin, here.tip)
    )
    share.unsaved_paths.extend(map(printable, sorted(here.unsaved)[:_LISTED_PATHS]))
    return share


def share_of(checkout: Checkout, repositories: Iterable[RepositoryWork]) -> RepositoryWork | None:
    """The part of some work that belongs in this checkout. Either its name or its URL may have changed."""
    url = checkout.state.url
    related = [
        work for work in repositories if work.url == url or (url and work.url and work.name == checkout.name)
    ]
    return max(related, key=lambda work: (work.url == url, work.name == checkout.name), default=None)


def with_submodules(checkout: Checkout, share: RepositoryWork) -> Iterator[tuple[Checkout, RepositoryWork]]:
    """The checkout with its share, and then each known submodule at any depth that has one."""
    yield checkout, share
    children = {child.subpath: child for child in checkout.known_submodules}
    for inner in share.submodules:
        if inner.name in children:
            yield from with_submodules(children[inner.name], inner)


def all_in(repositories: Iterable[RepositoryWork]) -> Iterator[RepositoryWork]:
    """These shares, and those of their submodules at any depth."""
    for share in repositories:
        yield share
        yield from all_in(share.submodules)


def tip_of(share: RepositoryWork) -> str:
    """The commit that has all the share's files, the uncommitted ones included."""
    return share.snapshot_commit or share.head_commit


def heads_of(checkout: Checkout, share: RepositoryWork) -> dict[str, str]:
    """The head that each snapshot commit in the share is on top of."""
    found = (each for _, each in with_submodules(checkout, share))
    return {each.snapshot_commit: each.head_commit for each in found if each.snapshot_commit}


def covering(heads: Sequence[str]) -> str:
    """The `Work.commit` for these heads: the head itself, or a digest of several."""
    return heads[0] if len(heads) == 1 else hashlib.sha256(" ".join(sorted(heads)).encode()).hexdigest()[:40]


def printable(path: str) -> str:
    """A path as text that can be sent and shown, whatever bytes it is made of."""
    return os.fsencode(path).decode(errors="replace")[:300]


async def _commits(checkout: Checkout, here: Snapshot) -> RepositoryWork:
    state = checkout.state
    share = RepositoryWork(
        name=checkout.subpath,
        url="" if checkout.parent else state.url,
        branch=checkout.branch,
        base_commit=state.base,
        base_branch=state.base_branch,
        start_commit=state.start,
        head_commit=here.head,
        snapshot_commit=here.tip if here.tip != here.head else "",
        pushed=state.pushed == here.head,
        pull_request_url=state.pull_request_url,
    )
    for child in checkout.submodules:
        inner = here.submodules.get(child.subpath)
        if inner and {inner.tip, child.state.start or child.base} != {child.base}:
            share.submodules.append(await _commits(child, inner))
    return share
