"""Which of a repository's files decide what its set-up command makes."""

import fnmatch
import hashlib
import os
import re
from collections.abc import Iterable

from taskyard.runtime_agent.files.programs import Git
from taskyard.v1.repository_pb2 import Repository

# The manifests and lock files of package managers, in any folder.
_MANIFESTS = """
    package.json package-lock.json npm-shrinkwrap.json yarn.lock pnpm-*.yaml bun.lock* deno.json deno.lock
    pyproject.toml setup.py setup.cfg *requirements*.txt requirements/* constraints*.txt uv.lock poetry.lock
    pdm.lock pylock*.toml Pipfile Pipfile.lock environment.y*ml pixi.toml pixi.lock Cargo.toml Cargo.lock
    go.mod go.sum Gemfile Gemfile.lock *.gemspec composer.json composer.lock mix.exs mix.lock pom.xml
    *.gradle *.gradle.kts *.versions.toml Podfile Podfile.lock Package.swift Package.resolved pubspec.*
    *.csproj packages.lock.json
"""
# Other files that change what a package manager installs.
_MODIFIERS = """
    .npmrc .yarnrc* .pnpmfile.* .nvmrc .*-version .tool-versions mise.toml rust-toolchain* patches/* *.prisma
    Makefile justfile
"""


async def digest(git: Git, tree: str, repository: Repository) -> str:
    """A digest of the files in `tree` that the set-up depends on.

    Those are the files that `cache_inputs` matches. Without that setting they are the package managers'
    files, the submodules and whatever the command names; if there is no manifest, they are all the files.
    """
    entries = await git.paths("ls-tree", "-r", "-z", tree)
    if repository.cache_inputs:
        entries = _matching(entries, _at_root(repository.cache_inputs))
    elif manifests := _matching(entries, _anywhere(_MANIFESTS)):
        named = [os.path.normpath(word) for word in re.findall(r"[\w./*-]*\w[\w./*-]*", repository.setup)]
        submodules = [entry for entry in entries if entry.startswith("160000 ")]
        entries = manifests + submodules + _matching(entries, _anywhere(_MODIFIERS) + _at_root(named))
    return hashlib.sha256(os.fsencode("\0".join(entries))).hexdigest()


def _anywhere(names: str) -> list[str]:
    return [prefix + name for name in names.split() for prefix in ("", "*/")]


def _at_root(paths: Iterable[str]) -> list[str]:
    """Patterns for these paths, and for all that is in them if they are folders."""
    return [path + suffix for path in paths for suffix in ("", "/*")]


def _matching(entries: list[str], patterns: list[str]) -> list[str]:
    matches = re.compile("|".join(map(fnmatch.translate, patterns))).match
    return [entry for entry in entries if matches(entry, entry.index("\t") + 1)]
