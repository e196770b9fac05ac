"""What a repository's settings add to an open folder: copied files, a cache, hooks and signatures."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from taskyard.runtime_agent.files import copied_files, hooks, leaks, listed_paths, private_paths, signing
from taskyard.runtime_agent.files.context import FilesContext
from taskyard.runtime_agent.files.errors import trying_to
from taskyard.runtime_agent.files.folder import Folder, Setup
from taskyard.runtime_agent.files.setup_cache import SetupCache


@dataclass(frozen=True)
class HookedCommit:
    """The shell command that makes one repository's final commit with its hooks."""

    repository: str
    command: str
    cwd: Path


class Supplies:
    """Applies those settings for one attempt. Its methods raise what those of `Folder` do."""

    def __init__(self, context: FilesContext, folder: Folder) -> None:
        self._context = context
        self._folder = folder
        self._places = [(repository, checkout) for repository, checkout in folder.places if repository.url]
        self._commits = not folder.assignment.files.review_only
        self._copied: list[bytes] = []

    async def provide(self, owners_files: Path) -> list[str]:
        """Make the folder ready for the set-up, or fail before any agent runs. Returns the texts to mask."""
        for repository, checkout in self._places:
            state = checkout.state
            with trying_to(f"prepare {checkout.name}"):
                for setting in ("sparse", "cache"):
                    for path in getattr(repository, setting):
                        listed_paths.within(checkout.path, path, setting)
                if repository.copy_files:
                    self._copied += await copied_files.copy(
                        self._context, self._folder.line, repository, checkout, owners_files
                    )
                # A lost attempt's own commits can be where this task starts, and checkpoints hold the start.
                await private_paths.remove_from_branch(
                    checkout.git, checkout.git_dir, state.base, state.copied
                )
                state.start = await private_paths.without(
                    checkout.git, checkout.git_dir, state.start, state.base, state.copied
                )
                await hooks.shield_agent(checkout, repository.hooks)
                if repository.hooks:
                    await hooks.install(self._context, checkout)
            if repository.sign and self._commits:
                with trying_to("sign with this runtime's key"):
                    await signing.try_key(self._context, checkout)
        return [text for content in self._copied for text in copied_files.to_mask(content)]

    def cache_for(self, setup: Setup, say: Callable[[str], None]) -> SetupCache | None:
        """The cache that goes with a set-up command, if there is one. It gives its notices to `say`."""
        for repository, checkout in self._places:
            if checkout.name == setup.repository and repository.cache:
                return SetupCache(self._context, self._folder, repository, checkout, say)
        return None

    async def hooked_commits(self) -> tuple[list[HookedCommit], list[str]]:
        """The commits that must pass their hooks, and notices about repositories that have none to run."""
        commits, notices = [], []
        for repository, checkout in self._places:
            with trying_to(f"find the hooks of {checkout.name}"):
                if not (
                    repository.hooks and self._commits and (command := await hooks.commit_command(checkout))
                ):
                    continue
                if await hooks.any_in(checkout):
                    commits.append(HookedCommit(checkout.name, command, checkout.path))
                else:
                    notices.append(f"{checkout.name} has no commit hook here; have its `setup` install them.")
        return commits, notices

    async def leaked_secrets(self, secrets: Mapping[str, str]) -> dict[str, list[str]]:
        """For each repository that would push these secrets or a copied file's, the names of those."""
        for content in self._copied:
            secrets = {**copied_files.never_to_push(content), **secrets}
        leaked = {}
        for repository, checkout in self._places:
            if (repository.push or repository.pull_request) and self._commits:
                with trying_to(f"look for secrets in {checkout.name}"):
                    if names := await leaks.find(checkout, secrets):
                        leaked[checkout.name] = names
        return leaked

    async def sign(self) -> None:
        """Sign the new commits of each repository that asks for it."""
        for repository, checkout in self._places:
            if repository.sign and self._commits:
                with trying_to(f"sign the commits of {checkout.name}"):
                    await signing.sign(self._context, checkout)
