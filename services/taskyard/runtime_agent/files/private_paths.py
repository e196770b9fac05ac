"""Keeping the files of `copy_files` out of every commit, whatever the agent does with git.

Ignoring them is not enough, because an agent can force-add a file, un-ignore it, or commit it itself.
"""

import secrets
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from taskyard.runtime_agent.files import history
from taskyard.runtime_agent.files.programs import Git


async def unstage(git: Git, paths: Collection[str]) -> None:
    """Take these paths out of the index. The files stay."""
    if paths:
        await git.run("update-index", "--force-remove", "--", *paths)


async def without(git: Git, git_dir: Path, tip: str, base: str, paths: Collection[str]) -> str:
    """A commit like `tip` whose history since `base` never had these paths. That is usually `tip` itself."""
    if not paths or not await history.own_commits(git, tip, [base], touching=paths):
        return tip
    index = git_dir / f"snapshot-index-{secrets.token_hex(4)}"
    editor = git.with_index(index)

    async def remake(commit: history.Commit, has_new_parents: bool) -> str:
        await editor.run("read-tree", commit.tree)
        await unstage(editor, paths)
        tree = await editor.text("write-tree")
        if tree == commit.tree and not has_new_parents:
            return commit.id
        return await replace(commit, tree=tree).write(git)

    try:
        return await history.rewrite(git, await history.own_commits(git, tip, [base]), remake)
    finally:
        await git.runner.run("rm", "-f", index)


async def remove_from_branch(git: Git, git_dir: Path, base: str, paths: Collection[str]) -> None:
    """Take these paths out of the commits that are checked out. Only while no tool runs."""
    if paths and (head := await git.resolve("HEAD")):
        await git.run("update-ref", "HEAD", await without(git, git_dir, head, base, paths), head)
        await unstage(git, paths)
