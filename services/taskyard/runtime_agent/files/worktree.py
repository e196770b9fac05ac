"""What is done with a checkout's files: recording them, committing them and replacing them."""

import secrets
from collections.abc import Mapping

from tenacity import retry, retry_if_exception, stop_after_attempt

from taskyard.runtime_agent.files import private_paths, sparse, staging
from taskyard.runtime_agent.files.checkout import Checkout
from taskyard.runtime_agent.files.checkout_state import Snapshot, root_of
from taskyard.runtime_agent.files.errors import ProgramFailed
from taskyard.runtime_agent.files.programs import Git

RESCUES = "refs/taskyard/rescue"


# A running tool can remove a file between git's listing and its reading.
@retry(
    retry=retry_if_exception(lambda error: type(error) is ProgramFailed),
    stop=stop_after_attempt(3),
    reraise=True,
)
async def snapshot(checkout: Checkout) -> Snapshot:
    """Record the files as they are, through a copy of the index, so that the tool notices nothing."""
    state, git = checkout.state, checkout.git
    if checkout.blank:
        return Snapshot(checkout.root, root_of(state.object_format).tree, checkout.root)
    await checkout.ensure()
    head = await private_paths.without(git, checkout.git_dir, await checkout.head(), state.base, state.copied)
    children = {child.subpath: await snapshot(child) for child in checkout.submodules}
    index = checkout.git_dir / f"snapshot-index-{secrets.token_hex(4)}"
    try:
        if (checkout.git_dir / "index").exists():
            await git.runner.run("cp", "-p", checkout.git_dir / "index", index)  # Git relies on its time.
        unsaved = await _stage(checkout, git.with_index(index), {p: each.tip for p, each in children.items()})
        tree = await git.with_index(index).text("write-tree")
    finally:
        await git.runner.run("rm", "-f", index)
    for path, child in children.items():
        unsaved |= {f"{path}/{inner}": why for inner, why in child.unsaved.items()}
    committed, date = (await git.text("log", "-1", "--format=%T %cI", head, "--")).split()
    if tree == committed:
        return Snapshot(head, tree, head, unsaved, children)
    # With the head's date, the same files always give the same commit, and so the same tree in a parent.
    dated = git.with_environment(GIT_AUTHOR_DATE=date, GIT_COMMITTER_DATE=date)
    tip = await dated.text("commit-tree", tree, "-p", head, "-m", "Keep uncommitted work")
    return Snapshot(head, tree, tip, unsaved, children)


async def stage_for_commit(checkout: Checkout) -> list[str]:
    """Stage all the files, and return the paths that differ from the head. Commit its submodules first."""
    git, state = checkout.git, checkout.state
    await checkout.ensure()
    await private_paths.remove_from_branch(git, checkout.git_dir, state.base, state.copied)
    heads = {child.subpath: await child.head() for child in checkout.submodules}
    await _stage(checkout, git, heads)
    for path, head in heads.items():
        state.submodules[path].recorded = head
    options = ("-z", "--cached", "--name-only", "--no-renames", "--ignore-submodules=none")
    return await git.paths("diff", *options)


async def commit_staged(checkout: Checkout, message: str) -> None:
    """Commit what is staged, which also concludes a merge."""
    options = ("--quiet", "--allow-empty", "--cleanup=whitespace", "--file=-")
    settings = ("-c", "gc.auto=0", "-c", "i18n.commitEncoding=UTF-8", *await staging.leniently(checkout.git))
    await checkout.git.run(*settings, "commit", *options, stdin=message.replace("\0", "").encode())
    # A merge can have brought in commits that have one of the `copy_files`.
    state = checkout.state
    await private_paths.remove_from_branch(checkout.git, checkout.git_dir, state.base, state.copied)


async def reset(checkout: Checkout, head: str, tip: str = "", heads: Mapping[str, str] = {}) -> None:
    """Put the branch at `head` and the files at `tip`. Ignored files stay, as do those that git cannot save.

    Submodules go where `tip` points. If that is a snapshot, `heads` gives the commit that it is on top of.
    """
    tip = tip or head
    if checkout.blank and tip == checkout.root:
        return
    await checkout.ensure()
    if not checkout.is_checked_out:
        await checkout.link_files()
    git, links = checkout.git, await staging.gitlinks(checkout.git, checkout.state.submodules, tip)
    for child in checkout.submodules:
        if child.subpath not in links:
            await git.runner.run("rm", "-rf", child.path)
    # Git removes only the files that the index knows, so all are staged first.
    if checkout.has_files and await _stage(checkout, git, {}):
        await git.run("read-tree", "-m", "-u", await git.text("write-tree"), tip)
    else:
        await git.run("read-tree", "--reset", "-u", tip)
    if checkout.parent:  # A submodule is on no branch, as `git submodule update` leaves it.
        await git.run("update-ref", "--no-deref", "HEAD", head)
    else:
        await git.run("symbolic-ref", "HEAD", checkout.ref)
    await _uncommit(checkout, head, tip)
    await move_submodules(checkout, links, heads)


async def move_submodules(
    checkout: Checkout, links: Mapping[str, str], heads: Mapping[str, str] = {}
) -> None:
    """Check out the submodules at these commits. One that lacks its commit stays until it is fetched."""
    for child in checkout.known_submodules:
        if (link := links.get(child.subpath)) and await child.git.resolve(link):
            await reset(child, heads.get(link, link), link, heads)
            child.state.recorded = "" if link in heads else link


async def rescue(checkout: Checkout, here: Snapshot) -> str:
    """Keep files that are about to be left behind, and return the ref that has them."""
    for child in checkout.submodules:
        if (inner := here.submodules.get(child.subpath)) and inner.tip != child.base:
            await rescue(child, inner)
    ref = f"{RESCUES}/{here.tip[:12]}"
    await checkout.git.run("update-ref", ref, here.tip)
    return ref


async def _stage(checkout: Checkout, git: Git, commits: Mapping[str, str]) -> dict[str, str]:
    # A submodule that has not moved must not undo a move that a merge brought to its parent.
    moved = {
        path: "" if commit == checkout.state.submodules[path].recorded else commit
        for path, commit in commits.items()
    }
    is_sparse = (checkout.git_dir / "info" / "sparse-checkout").exists()
    unsaved = await staging.stage(git, checkout.path, moved, is_sparse)
    await private_paths.unstage(git, checkout.state.copied)
    return unsaved


async def _uncommit(checkout: Checkout, head: str, tip: str) -> None:
    """With the files at `tip`, put the index and the branch at `head`."""
    git, changes = checkout.git, []
    if checkout.state.sparse and tip != head:
        # Git would neither write nor notice the changes outside the sparse folders, and they would be lost.
        fields = await git.paths("diff-tree", "-r", "-z", "--name-status", "--ignore-submodules", head, tip)
        changes = list(zip(fields[::2], fields[1::2], strict=True))
    await sparse.reveal(git, [path for status, path in changes if status != "D"], write=True)
    await git.run(*await staging.leniently(git), "reset", "--quiet", "--mixed", head, "--")
    await sparse.reveal(git, [path for status, path in changes if status != "A"], write=False)
