"""What a person does with git by hand."""

from tests.unit.files.yard import sh

BRANCH = "taskyard/line-1"
ROT13 = "tr a-zA-Z n-za-mN-ZA-M"

_SETTINGS = {
    "user.name": "User",
    "user.email": "user@example.invalid",
    "init.defaultBranch": "main",
    "protocol.file.allow": "always",
    "filter.lfs.process": "git-lfs filter-process",
    "filter.lfs.required": "true",
}
_ENVIRONMENT = {"GIT_CONFIG_COUNT": str(len(_SETTINGS))} | {
    name: text
    for number, (key, value) in enumerate(_SETTINGS.items())
    for name, text in ((f"GIT_CONFIG_KEY_{number}", key), (f"GIT_CONFIG_VALUE_{number}", value))
}


def by_hand(folder, script):
    """Run a script as someone who has set up git and Git LFS."""
    return sh(folder, script, _ENVIRONMENT)


def published(folder, name, script):
    """Make the repository `name` with the script, and push it to `name.git`. Returns the clone."""
    by_hand(
        folder,
        f"""
        git init -q --bare {name}.git; git init -q {name}; cd {name}
        git remote add origin {folder}/{name}.git
        {script}
        git add -A; git commit -qm Start; git lfs push --all origin >&2; git push -qu origin main
        """,
    )
    return folder / name


def fresh_clone(remote, branch=BRANCH):
    """Clone a branch as a colleague would, with its submodules and LFS content."""
    by_hand(remote.parent, f"rm -rf fresh; git clone -q --recurse-submodules -b {branch} {remote} fresh")
    return remote.parent / "fresh"


def encrypt(clone, pattern):
    """Give the clone a required filter such as git-crypt's, with a key in its git data."""
    unlocked = "test -e $(git rev-parse --git-dir)/crypt/key"
    by_hand(
        clone,
        f"""
        mkdir -p .git/crypt; touch .git/crypt/key; echo '{pattern} filter=crypt' >> .gitattributes
        for way in clean smudge; do git config filter.crypt.$way '{unlocked} && {ROT13}'; done
        git config filter.crypt.required true
        """,
    )
