"""Foundations: the work of an issue's blockers, which its line is built on and which its diff leaves out."""

from collections.abc import Sequence

from taskyard.runtime_agent.files import shares
from taskyard.runtime_agent.files.checkout import Checkout
from taskyard.v1.runtime_stream_pb2 import Foundation
from taskyard.v1.work_pb2 import Work


def tips(checkout: Checkout, foundations: Sequence[Foundation]) -> dict[int, str]:
    """By issue number, the commit that has each foundation's work in this checkout."""
    found = {each.issue_number: _tip(checkout, each.work) for each in foundations}
    return {number: tip for number, tip in found.items() if tip}


async def commit_to_merge(checkout: Checkout, foundation: Foundation) -> str:
    """What to merge so that the files get a foundation, and lose what it has dropped of its earlier version.

    An agent may amend its commits, and a rerun or a rewind drops some. Merging such work as it is would keep
    both versions. So a stand-in is merged: a commit with the new files that descends from the earlier one,
    from which git then measures the change. Once there is a stand-in, each later version gets one on top of
    it, since the history may hold that version already, undone.
    """
    git, head = checkout.git, await checkout.head()
    tip, earlier = _tip(checkout, foundation.work), _tip(checkout, foundation.replaced)
    if not earlier or not await git.contains(head, earlier):
        return tip
    subject = f"Replace the earlier work of issue {foundation.issue_number}"
    own_commits = f"{checkout.base}..{head}"
    last = await git.text("rev-list", "-1", "--topo-order", f"--grep=^{subject}$", own_commits, "--")
    if not last and await git.contains(tip, earlier):
        return tip
    if last and await git.resolve(f"{last}^") == tip and await git.contains(last, earlier):
        return last  # An earlier attempt has made this merge.
    replaced = [earlier, last] if last else [earlier]
    parents = [word for parent in (tip, *replaced) for word in ("-p", parent)]
    return await git.text("commit-tree", await _tree(checkout, tip, replaced), *parents, "-m", subject)


async def _tree(checkout: Checkout, tip: str, replaced: Sequence[str]) -> str:
    """The files of `tip`, with what the replaced versions had of a newer base, which must not be undone."""
    git, tree = checkout.git, f"{tip}^{{tree}}"
    base = await git.ask("merge-base", checkout.base, *replaced)
    if not base or await git.contains(tip, base):
        return tree
    return await git.ask("merge-tree", "--write-tree", tip, base) or tree


def _tip(checkout: Checkout, work: Work) -> str:
    share = shares.share_of(checkout, work.repositories)
    return shares.tip_of(share) if share else ""
