"""Naming a pull request's branch when the user's clone pushes to a fork."""

import re

from taskyard.runtime_agent.files.programs import Git

# The owner in `https://HOST/OWNER/NAME` or `git@HOST:OWNER/NAME`.
_OWNER = re.compile(r"(?:\w+://[^/]+/|[^/:]+:)([\w.-]+)/[\w.-]+/?")


async def head_of_pull_request(own_clone: Git, branch: str) -> str:
    """`OWNER:branch` if the clone has another owner's remote too, where `gh` would look for the branch."""
    owners = {}
    for line in (await own_clone.ask("config", "--get-regexp", r"^remote\..*\.(push)?url$")).splitlines():
        setting, _, url = line.partition(" ")
        if found := _OWNER.fullmatch(url):
            owners[setting] = found[1]
    pushed_to = owners.get("remote.origin.pushurl") or owners.get("remote.origin.url")
    is_fork = pushed_to and any(owner.lower() != pushed_to.lower() for owner in owners.values())
    return f"{pushed_to}:{branch}" if is_fork else branch
