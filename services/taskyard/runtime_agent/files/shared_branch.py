"""A branch on a forge, which people may commit to as well. It only ever grows."""

from taskyard.runtime_agent.files import merges
from taskyard.runtime_agent.files.checkout import Checkout
from taskyard.runtime_agent.files.errors import trying_to
from taskyard.runtime_agent.files.sources import Sources


async def take_in(checkout: Checkout, sources: Sources, task_id: str) -> None:
    """Make the committed work a descendant of the forge's branch, so that pushing it overwrites nothing."""
    clone = sources.clone_of(checkout)
    with trying_to(f"fetch {checkout.branch}"):
        await clone.fetch()
    tip = await clone.branch(checkout.branch)
    if not tip or await checkout.git.contains(await checkout.head(), tip):
        return
    if await checkout.has_had(tip):
        # The agent has rewritten commits that it knew. Its files count, and those commits stay in history.
        await merges.merge(checkout, tip, "Keep the commits that were pushed earlier", task_id, "ours")
    else:
        await sources.provide_files(checkout, tip, checkout.state.base)
        await merges.merge(checkout, tip, f"Merge origin/{checkout.branch}", task_id)
