"""Which of a repository's files decide what its set-up command makes."""

import asyncio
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
    inputs = await asyncio.to_thread(_inputs, entries, repository)
    return hashlib.sha256(os.fsencode("\0".join(inputs))).hexdigest()


def _inputs(entries: list[str], repository: Repository) -> list[str]:
    if repository.cache_inputs:
        return _from_root(entries, repository.cache_inputs)
    if not (manifests := _in_any_folder(entries, _MANIFESTS)):
        return entries
    named = [
        os.path.normpath(word) for word in re.findall(r"[\w./*-]+", repository.setup) if word.strip(".*/")
    ]
    submodules = [entry for entry in entries if entry.startswith("160000 ")]
    return manifests + submodules + _in_any_folder(entries, _MODIFIERS) + _from_root(entries, named)


def _in_any_folder(entries: list[str], names: str) -> list[str]:
    return _matching(entries, "[\t/]", names.split())


def _from_root(entries: list[str], paths: Iterable[str]) -> list[str]:
    """The entries for these paths, and for all that is in them if they are folders."""
    return _matching(entries, "\t", [path + suffix for path in paths for suffix in ("", "/*")])


def _matching(entries: list[str], start: str, patterns: list[str]) -> list[str]:
    """The entries of `git ls-tree`, in which a tab comes before the path, that match after `start`."""
    either = "|".join(map(fnmatch.translate, patterns)) or "(?!)"
    return list(filter(re.compile(f"{start}(?:{either})").search, entries))
