"""Random edits under random ordinary git settings give the same tree through Taskyard as by hand."""

import random

import pytest

from tests.repositories.person import BRANCH, ROT13, by_hand, fresh_clone, published

# Each is a script to run in the user's clone before its first commit.
SETTINGS = [
    "git config core.autocrlf input",
    "git config core.autocrlf true",
    "git config --global core.autocrlf input",
    "git config core.eol crlf; echo '* text=auto' >> .gitattributes",
    "git config core.fileMode false",
    "git config --global core.safecrlf warn",
    "echo '*.txt text eol=crlf' >> .gitattributes",
    "echo '*.c ident' >> .gitattributes",
    "echo '*.md text' >> .git/info/attributes",
    "echo '*.c text' > $HOME/attributes; git config --global core.attributesFile '~/attributes'",
    "echo '*.bin filter=lfs -text' >> .gitattributes",
    "echo '*.key filter=rot' >> .gitattributes; "
    f"for way in clean smudge; do git config filter.rot.$way '{ROT13}'; done",
    "echo '*.md filter=trim' >> .git/info/attributes; git config filter.trim.clean 'sed /^1/d'",
    "echo '*.log' >> .gitignore",
    "printf '.env\\n!keep.log\\n' >> .git/info/exclude",
    "mkdir -p $HOME/.config/git; echo 'tmp/' > $HOME/.config/git/ignore",
    "echo '*.log' > $HOME/ignore; git config core.excludesFile $HOME/ignore",
    "git config --global core.splitIndex true",
    "git config --global feature.manyFiles true",
    "git config --global status.showUntrackedFiles no",
    "git config --global diff.noprefix true; git config --global color.ui always",
    "git config --global diff.renames false; git config --global grep.lineNumber true",
    "git config --global merge.ff only; git config --global log.decorate full",
    "git config --global fetch.prune true; git config --global push.default nothing",
]
FOLDERS = ["", "src/", "tmp/", "two words/"]
NAMES = ["a.txt", "b.c", "c.md", "d.bin", "e.key", "run.log", "keep.log", ".env", "naïve"]
CONTENTS = [r"{}\n", r"{}\r\nmore\r\n", r"\0{}", r"$Id$ {}", ""]


def path(chance):
    return f"'{chance.choice(FOLDERS)}{chance.choice(NAMES)}'"


def write(chance, way=">"):
    name, content = path(chance), chance.choice(CONTENTS).format(f"{chance.randrange(30)} words")
    unlink = f"rm -f {name}" if way == ">" else f"test ! -L {name} || rm {name}"
    return f"""mkdir -p "$(dirname {name})"; {unlink}; printf '{content}' {way} {name}"""


def edit(chance):
    one, other = path(chance), path(chance)
    return chance.choice(
        [
            write(chance),
            write(chance),
            write(chance, ">>"),
            f"rm -f {one}",
            f"rm -rf '{chance.choice(FOLDERS[1:])}'",
            f"test ! -f {one} || chmod +x {one}",
            f'mkdir -p "$(dirname {other})"; mv {one} {other} 2>/dev/null || true',
            f'mkdir -p "$(dirname {one})"; ln -sfn elsewhere {one}',
            "git add -A; git commit -q --allow-empty -m Step",
        ]
    )


@pytest.mark.parametrize("seed", range(12))
def test_the_result_is_what_the_same_edits_give_in_the_users_clone(a, b, tmp_path, seed):
    chance = random.Random(seed)
    start = [*chance.sample(SETTINGS, 8), "touch README", *(write(chance) for _ in range(16))]
    clone = published(tmp_path, "project", "\n".join(start))
    # The user's files are as a checkout gives them, as the agent's are.
    by_hand(clone, "git clean -qdfx; git ls-files -z | xargs -0 rm; git checkout -q .")
    repository = {"url": clone, "push": True}
    first, second = ("\n".join(edit(chance) for _ in range(12)) for _ in range(2))

    lost = a.start(repository)
    lost.sh(first)
    b.work(f"{second}\necho end > end", repository, attempt=2, checkpoints=[lost.save()])

    # A checkpoint holds files as git would commit them, so the move is like `git stash --include-untracked`.
    move = "git add -A; git clean -qdfx; git ls-files -z | xargs -0 rm; git checkout -q .; git reset -q"
    by_hand(clone, f"{first}\n{move}\n{second}\necho end > end; git add -A; git commit -qm 'By hand'")
    assert by_hand(clone, f"git ls-tree -r {BRANCH}") == by_hand(clone, "git ls-tree -r HEAD")
    by_hand(fresh_clone(tmp_path / "project.git"), "git lfs fsck --objects >&2")
