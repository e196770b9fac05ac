"""Making room. Only what is idle goes, and only if it is saved elsewhere or ignored by git."""

import asyncio
import secrets
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from google.protobuf.message import DecodeError

from taskyard.core.errors import TaskyardError
from taskyard.runtime_agent.files import disk, shares, worktree
from taskyard.runtime_agent.files.checkout import Checkout
from taskyard.runtime_agent.files.checkout_state import Snapshot
from taskyard.runtime_agent.files.context import FilesContext
from taskyard.runtime_agent.files.errors import ProgramFailed
from taskyard.runtime_agent.files.line_folder import SAVED, LineFolder
from taskyard.runtime_agent.files.programs import Git
from taskyard.v1.work_pb2 import Checkpoint

_STORE_SECONDS = 10
_CACHE_GRACE_SECONDS = 60  # A cache that was touched more recently may still be being written.


class Cleanup:
    """One pass, from the longest idle to the latest used."""

    def __init__(
        self,
        context: FilesContext,
        lock_of: Callable[[str], asyncio.Lock],
        max_age: timedelta,
        want_free_bytes: int,
    ) -> None:
        self._context = context
        self._lock_of = lock_of
        self._began = time.time()
        self._old_before = self._began - max_age.total_seconds()
        self._want_free_bytes = want_free_bytes

    async def run(self) -> list[str]:
        """Clean up, and return a sentence for each folder that was removed or had to be kept."""
        context, report = self._context, []
        for path in list(context.trash.iterdir()):
            await disk.remove(path)
        for used_at, path in await asyncio.to_thread(_by_age, context.caches):
            if self._is_due(used_at) and used_at < self._began - _CACHE_GRACE_SECONDS:
                await self._discard(path)
                report.append(f"Removed the cache {path}: a set-up command can make it again.")
        for used_at, path in await asyncio.to_thread(_by_age, context.lines):
            if not self._is_due(used_at):
                break
            if not disk.is_plain(path.name):
                report.append(f"Kept {path}: Taskyard did not make it.")
            elif (lock := self._lock_of(path.name)).locked():
                report.append(f"Kept {path}: a task is running in it.")
            else:
                async with lock:
                    report.append(await self._try_to_clean(path))
        report += await self._clean_clones()
        for packed_at, path in await asyncio.to_thread(_by_age, context.outbox):
            # A running attempt may be about to upload a recent one, however short the age limit is.
            if packed_at < min(self._old_before, self._began - timedelta(days=1).total_seconds()):
                await self._discard(path)
        for link in await asyncio.to_thread(lambda: [p for p in context.tasks.iterdir() if not p.exists()]):
            link.unlink(missing_ok=True)
        return report

    def _is_due(self, used_at: float) -> bool:
        return (
            used_at < self._old_before or shutil.disk_usage(self._context.root).free < self._want_free_bytes
        )

    async def _discard(self, path: Path) -> None:
        """Out of sight first, so that a folder is never found half removed."""
        await disk.remove(path.rename(self._context.trash / secrets.token_hex(8)))

    async def _try_to_clean(self, path: Path) -> str:
        try:
            return await self._clean_line(self._context.line(path.name))
        except Exception as error:  # Whatever a tool has left in one folder, the others must be cleaned.
            return f"Kept {path}: its files cannot be examined ({str(error).rstrip('.')})."

    async def _clean_line(self, line: LineFolder) -> str:
        checkouts = [line.checkout(name) for name in line.state.checkouts]
        try:
            why = await self._why_keep(line, checkouts)
        except (ProgramFailed, OSError) as error:
            why = f"its files cannot be examined ({error})"
        if not why:
            await self._discard(line.path)
            return f"Removed {line.path}: it holds no work that is not saved elsewhere."
        for checkout in checkouts:
            if checkout.git_dir.exists() and await checkout.git.ask("clean", "--force", "-d", "-X"):
                checkout.state.setup = ""
                line.save()
                why += f"; the ignored files of {checkout.name} were removed"
        return f"Kept {line.path}: {why}."

    async def _why_keep(self, line: LineFolder, checkouts: list[Checkout]) -> str:
        if line.state.review_only:
            return ""
        for folder in (line.work, line.path / "git"):
            if strays := sorted(
                path.name for path in folder.glob("*") if path.name not in line.state.checkouts
            ):
                return f"no checkpoint covers {strays[0]}"
        for checkout in checkouts:
            if checkout.blank:
                continue
            await checkout.unlock()
            if not checkout.path.exists():
                await worktree.reset(checkout, await checkout.head())
            here = await worktree.snapshot(checkout)
            if here.unsaved:
                return f"{checkout.name} has {shares.printable(min(here.unsaved))}, which git cannot save"
            if aside := await _work_aside(checkout, here):
                return aside
            is_in_repository = _is_published(checkout, here)
            if not is_in_repository and not await self._is_stored(line, checkout, here.content):
                return f"{checkout.name} has work that is not saved anywhere else"
        return ""

    async def _is_stored(self, line: LineFolder, checkout: Checkout, content: tuple[str, str]) -> bool:
        """Ask the store too, for checkpoints expire. No answer is taken for no."""
        with suppress(FileNotFoundError, DecodeError, TaskyardError, TimeoutError):
            saved = Checkpoint.FromString((line.path / SAVED).read_bytes())
            for share in saved.work.repositories:
                tree = await checkout.git.ask(
                    "rev-parse", "--verify", "--quiet", f"{shares.tip_of(share)}^{{tree}}"
                )
                if share.name == checkout.name and (share.head_commit, tree) == content:
                    await asyncio.wait_for(self._context.store.get(saved.id), _STORE_SECONDS)
                    return True
        return False

    async def _clean_clones(self) -> list[str]:
        report = []
        due = [path for used_at, path in _by_age(self._context.clones.path) if self._is_due(used_at)]
        borrowed = await asyncio.to_thread(self._borrowed_clones) if due else set()
        for path in due:
            # A clone that was touched during this pass is wanted by a line that is just starting.
            if path.name not in borrowed and path.stat().st_mtime < self._began - 1:
                await self._discard(path)
                report.append(f"Removed the clone {path}: no folder uses it.")
        return report

    def _borrowed_clones(self) -> set[str]:
        borrowed: set[str] = set()
        for path in self._context.lines.iterdir():
            if not path.is_dir():
                continue
            states = []
            with suppress(OSError):
                states = list(LineFolder(path, self._context.as_tool).state.checkouts.values())
            # A folder whose state is lost may borrow from any clone.
            if not states:
                return {clone.name for clone in self._context.clones.path.iterdir()}
            borrowed.update(name for state in states for name in state.all_clones())
        return borrowed


def _is_published(checkout: Checkout, here: Snapshot) -> bool:
    """Whether the repository has these files, and each submodule's repository has its own."""
    inner = (_is_published(child, here.submodules[child.subpath]) for child in checkout.submodules)
    return here.tip in (checkout.base, checkout.state.published) and all(inner)


async def _work_aside(checkout: Checkout, here: Snapshot) -> str:
    """Work that no checkpoint holds: other branches, stashes, rescues, and inner repositories' history."""
    elsewhere = ("--branches", "--glob=refs/stash*", f"--glob={worktree.RESCUES}")
    git = checkout.git
    if commit := await git.text("rev-list", "--max-count=1", *elsewhere, "--not", here.head, "--remotes"):
        return f"{checkout.name} has the commit {commit[:12]}, which is not on its branch"
    for child in checkout.submodules:
        if aside := await _work_aside(child, here.submodules[child.subpath]):
            return aside
    listed = await git.paths("ls-tree", "-z", "-r", "-d", "--name-only", here.tree)
    folders = [folder for folder in listed if folder not in here.submodules]
    for folder in [*folders, *(["."] if (checkout.path / ".git").is_dir() else [])]:
        if (checkout.path / folder / ".git").exists():
            inner = Git(checkout.git.runner, "-C", checkout.path / folder)
            unpushed = await inner.text("rev-list", "--max-count=1", "--all", "--not", "--remotes")
            if unpushed or await inner.text("--no-optional-locks", "status", "--porcelain"):
                return f"the repository in {Path(checkout.name, folder)} has work of its own"
    return ""


def _by_age(folder: Path) -> list[tuple[float, Path]]:
    entries = []
    for path in folder.iterdir():
        with suppress(FileNotFoundError):
            if path.is_dir():
                entries.append((path.stat().st_mtime, path))
    return sorted(entries)
