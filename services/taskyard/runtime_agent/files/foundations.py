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

    An agent may amend its commits, and a rerun begins anew. Merging such work as it is would keep both
    versions. So it gets the earlier version as a second parent, from which git then measures the change.
    """
    git, head = checkout.git, await checkout.head()
    tip, earlier = _tip(checkout, foundation.work), _tip(checkout, foundation.replaced)
    if not earlier or not await git.contains(head, earlier) or await git.contains(tip, earlier):
        return tip
    if f"{tip} {earlier}" in await git.text("log", "--merges", "--format=%P", f"{earlier}..{head}", "--"):
        return tip  # An earlier attempt has made this merge.
    subject = f"Replace the earlier work of issue {foundation.issue_number}"
    return await git.text("commit-tree", f"{tip}^{{tree}}", "-p", tip, "-p", earlier, "-m", subject)


def _tip(checkout: Checkout, work: Work) -> str:
    share = shares.share_of(checkout, work.repositories)
    return shares.tip_of(share) if share else ""
