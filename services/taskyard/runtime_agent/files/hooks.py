"""`hooks: true`: giving a checkout the repository's hooks, and making the final commit pass through them.

Taskyard's own git commands never run a hook. This module only builds the command that does, and the
attempt runs it as it runs the tool: as the tool's user, with its environment and inside its sandbox.
"""

import os
import shlex
import stat
from pathlib import Path

from taskyard.runtime_agent.files import history
from taskyard.runtime_agent.files.checkout import Checkout
from taskyard.runtime_agent.files.context import FilesContext
from taskyard.runtime_agent.files.programs import Git

_COMMIT_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit")
_LINK = 'mkdir -p "${1%/*}" && rm -f "$1" && ln -s "$2" "$1"'


async def shield_agent(checkout: Checkout, with_hooks: bool) -> None:
    """Keep the user's global settings for signing and hooks from failing the agent's own commits."""
    git, own_folder = checkout.git, str(checkout.git_dir / "hooks")
    overrides = {"commit.gpgsign": "false", "tag.gpgsign": "false"}
    if not with_hooks:
        overrides["core.hookspath"] = own_folder
    settings = await _settings(git)
    for name, value in overrides.items():
        # Only what the user has set is overridden: `pre-commit install` refuses to work with any hooksPath.
        if settings.get(name, ("local", ""))[0] != "local":
            await git.run("config", name, value)
    if with_hooks and settings.get("core.hookspath") == ("local", own_folder):
        await git.run("config", "--unset-all", "core.hooksPath")


async def install(context: FilesContext, checkout: Checkout) -> None:
    """Give the checkout the hooks of the user's clone, if it has one. A set-up command may replace them."""
    if not (clone := context.clones.of(checkout.state.url).own_clone):
        return
    owner = context.as_owner(clone)
    git = Git(owner, "-C", clone)
    configured = await _hooks_path(git)
    if configured and not configured.is_absolute() and configured.parts[0] not in ("..", ".git"):
        await checkout.git.run("config", "core.hooksPath", configured)  # The hooks are among the files.
        return
    source = clone / (configured or Path(await git.text("rev-parse", "--git-common-dir"), "hooks"))
    target = checkout.git_dir / "hooks"
    if configured:
        await checkout.git.run("config", "core.hooksPath", target)
    for hook in _files_under(source):
        copy, real = target / hook.relative_to(source), hook.resolve()
        in_checkout = checkout.path / os.path.relpath(real, clone.resolve())
        if real.is_relative_to(clone.resolve()) and hook.is_symlink() and in_checkout.is_file():
            await checkout.git.runner.run("sh", "-c", _LINK, "sh", copy, in_checkout)
        else:
            can_run = bool(real.stat().st_mode & stat.S_IXUSR)
            checkout.write_git_file(
                str(copy.relative_to(checkout.git_dir)), await owner.run("cat", hook), can_run
            )


async def any_in(checkout: Checkout) -> bool:
    """Whether a commit in the checkout would run any hook."""
    folder = checkout.path / (await _hooks_path(checkout.git) or checkout.git_dir / "hooks")
    return any(os.access(folder / name, os.X_OK) for name in _COMMIT_HOOKS)


async def commit_command(checkout: Checkout) -> str:
    """The shell command that makes the task's final commit again, with hooks. Empty if it made no commit.

    If a hook refuses, the commit's changes are left staged, as they would be for a person.
    """
    head = await checkout.head()
    if not await history.own_commits(checkout.git, head, [checkout.state.start]):
        return ""
    parents = (await history.Commit.read(checkout.git, head)).parents
    git = f"git --git-dir={shlex.quote(str(checkout.git_dir))} --work-tree=."
    commit = f"{git} -c gc.auto=0 commit --quiet --no-gpg-sign --allow-empty --reuse-message={head}"
    return f"{git} reset --soft {parents[0]} && {commit}" if len(parents) == 1 else f"{commit} --amend"


def _files_under(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.rglob("*")) if path.is_file() and path.suffix != ".sample"]


async def _hooks_path(git: Git) -> Path | None:
    value = (await _settings(git)).get("core.hookspath", ("", ""))[1]
    return Path(value) if value else None


async def _settings(git: Git) -> dict[str, tuple[str, str]]:
    """The scope and the value of the settings for hooks and signing, as a person's git would see them."""
    names = r"^(core\.hookspath|(commit|tag)\.gpgsign)$"
    words = (await git.ask("config", "-z", "--show-scope", "--type=path", "--get-regexp", names)).split("\0")
    entries = [
        (scope, *entry.partition("\n")) for scope, entry in zip(words[:-1:2], words[1::2], strict=True)
    ]
    return {name: (scope, value) for scope, name, _, value in entries if scope != "command"}
