"""Filters that a repository asks for and this runtime lacks.

Git would commit the files of such a filter as they are: a secret in the clear, or a large file in place of
its pointer. So the runtime gives each a stand-in that lets only unchanged files pass. That holds back the
agent's own `git add` as well as the runtime's.
"""

import re
import shlex

from taskyard.runtime_agent.files import user_settings
from taskyard.runtime_agent.files.checkout import Checkout
from taskyard.runtime_agent.files.programs import Git
from taskyard.runtime_agent.system import beneath

_ATTRIBUTE_FILES = ":(glob)**/.gitattributes"
_RULE = re.compile(r"^\w+:(.*)\.gitattributes\0\s*([^#\s]\S*)\s(?:.*\s)?filter=([\w.-]+)(?!\S)", re.M)
# The machine's settings may give `lfs` a `process`, which outranks any `clean` and cannot be unset.
_LFS_STAND_IN = "lfs-missing"
_UNCHANGED_ONLY = (
    'test "$(git hash-object --no-filters --stdin)" = "$(git rev-parse --quiet --verify :0:%f)"'
    " && git cat-file blob :0:%f || {{ echo {refusal} >&2; false; }}"
)


async def asked_for(git: Git, commit: str) -> dict[str, list[str]]:
    """The filters that the `.gitattributes` files of a commit name, with their patterns from the root."""
    search = ("grep", "-z", "--no-color", "--no-line-number", "--no-column", "-e", "filter=")
    found: dict[str, list[str]] = {}
    for folder, pattern, name in _RULE.findall(await git.ask(*search, commit, "--", _ATTRIBUTE_FILES)):
        below = pattern.lstrip("/") if "/" in pattern else f"**/{pattern}"
        found.setdefault(name, []).append(f"/{folder.replace(' ', '[[:space:]]')}{below}")
    return found


async def stand_in_for_missing(checkout: Checkout) -> list[str]:
    """Give the checkout a stand-in for each filter that it lacks, and return a notice for each."""
    if not (asked := await asked_for(checkout.git, await checkout.head())):
        return []
    missing = sorted(set(asked) - user_settings.filter_names(await user_settings.read(checkout.git)))
    settings = {}
    for name in missing:
        section = f"filter.{_LFS_STAND_IN if name == 'lfs' else name}"
        refusal = shlex.quote(f"this runtime lacks the filter {name}")
        settings[f"{section}.clean"] = _UNCHANGED_ONLY.format(refusal=refusal)
        settings[f"{section}.smudge"] = "cat"
        settings[f"{section}.required"] = "true"
    user_settings.write(checkout, "filters", settings)
    if "lfs" in missing:
        with beneath.open_file(checkout.git_top, checkout.git_dir / "info" / "attributes") as file:
            rules = "".join(f"\n{pattern} filter={_LFS_STAND_IN}" for pattern in asked["lfs"])
            checkout.write_git_file("info/attributes", file.read() + rules.encode())
    return [
        f"This runtime lacks the filter {name} that {checkout.name} asks for, so its files are checked out "
        f"as git stores them, and changes to them are not committed; {_remedy(name)}."
        for name in missing
    ]


def _remedy(name: str) -> str:
    return "install git-lfs" if name == "lfs" else f"set filter.{name}.clean in git's settings there"
