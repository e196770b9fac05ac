"""Fail if the protos break what was released, as `buf breaking` judges it.

Released are the commit that last changed `releases.txt`, and main as it has landed since. To compare with
other commits, name them as arguments.
"""

import subprocess
import sys
from pathlib import Path

BUF = Path(sys.executable).parent / "buf"
RELEASES = "protos/releases.txt"


def git(*arguments: str) -> str:
    """What git printed, or nothing if it failed."""
    done = subprocess.run(["git", *arguments], capture_output=True, text=True)
    return "" if done.returncode else done.stdout.strip()


def released_commits() -> list[str]:
    if not (head := git("rev-parse", "HEAD")):
        sys.exit("This is no git checkout, so there is no release to compare with.")
    if git("rev-parse", "--is-shallow-repository") == "true":
        sys.exit("This clone is shallow and may lack the release; run `git fetch --unshallow`.")
    landed = git("merge-base", "HEAD", "origin/main") or git("merge-base", "HEAD", "main") or head
    # On main itself the change to judge is the one that landed last.
    commits = [landed, git("rev-parse", "HEAD~") if landed == head else ""]
    if release := git("log", "-1", "--format=%H", "--", RELEASES):
        commits = [release, *(commit for commit in commits if git("merge-base", release, commit) == release)]
    return list(dict.fromkeys(filter(None, commits)))


def main() -> None:
    repository = git("rev-parse", "--git-common-dir")
    for commit in sys.argv[1:] or released_commits():
        if subprocess.run([BUF, "breaking", "--against", f"{repository}#format=git,ref={commit}"]).returncode:
            sys.exit(f"The protos break those of {commit[:12]}. To accept that, commit a new {RELEASES}.")


if __name__ == "__main__":
    main()
