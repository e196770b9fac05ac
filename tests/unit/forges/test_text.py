"""An agent's text does nothing on a forge, and the connector knows its own."""

import pytest
from markdown_it import MarkdownIt

from taskyard.core.forges import reviews, text
from taskyard.core.forges.addresses import path_on_forge
from taskyard.core.forges.model import Account, Post, Review, Verdict


@pytest.mark.parametrize(
    "said",
    [
        "Fixes #12",
        "CLOSED: team/shop#12",
        "**resolves** #12",
        "Implements issue #12",
        "```\ncloses https://git.example.com/team/shop/-/issues/12\n```",
    ],
)
def test_it_closes_nothing(said):
    assert len(text.closed_by(said)) == 1
    assert text.closed_by(text.inert(said)) == text.closed_by(text.closing_nothing(said)) == []


@pytest.mark.parametrize(
    "said",
    [
        "@team/all",
        "\\@team",
        "&#64;team",
        "&commat;team",
        "`\n@team",
        "```\n ```\n@team\n```",
        "~~~\n```\n~~~\n@team",
        "```\n````\n@team",
        "- a\n  ```\n```\nx\n```\n@team",
    ],
)
def test_it_pings_nobody(said):
    assert "@team" not in MarkdownIt().render(text.inert(said))


def test_commands_marks_and_images_are_broken_up_and_code_can_be_copied():
    code = "```python\n@cache\ndef f(): return a<b\n/usr/bin/env\n```"
    safe = text.inert(f"<!-- taskyard:status -->\n/merge\r  /close now\n![x](http://example.com)\n\n{code}")
    assert not any(line.strip().startswith(("/merge", "/close")) for line in safe.splitlines())
    assert "<img" not in MarkdownIt().render(safe)
    assert safe.endswith(code)
    assert text.mark_of(safe) == text.mark_of("> " + text.marked("status", "")) == ""


def test_a_long_text_is_cut_visibly_even_inside_code():
    cut = text.fitted("@a " * 100 + "\n```\n" + "line\n" * 1000, 1000)
    assert len(cut) < 1100
    assert "<em>Shortened from" in MarkdownIt().render(cut)


def test_replies_go_to_the_comments_that_they_name():
    one, two = (Post(name, Account("alice"), "Why?", None) for name in ("7", "8"))
    review = Review("1", Account("alice"), Verdict.COMMENTED, "", "", None, (one, two))
    answer = "Done.\n\n**Reply 8:** Renamed.\nTwice.\n\nReply 99: Nobody.\n- Reply to comment 7: Kept."
    assert reviews.split_answer(answer, [review]) == (
        "Done.",
        [(two, "Renamed.\nTwice.\n\nReply 99: Nobody."), (one, "Kept.")],
    )


@pytest.mark.parametrize(
    ("url", "path"),
    [
        ("https://example.com/git/team/shop.git", "team/shop"),
        ("git@example.com:team/sub/shop.git", "team/sub/shop"),
        ("ssh://git@example.com:22/team/shop/", "team/shop"),
        ("/home/me/shop", ""),
        ("https://example.com/git/../admin/users", ""),
    ],
)
def test_a_repositorys_path_comes_from_any_of_its_urls(url, path):
    assert path_on_forge("https://example.com/git", url) == path
