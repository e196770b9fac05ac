"""Files that once gave a traceback, Python's own words or a screenful of them, or took minutes to read."""

import pytest

from taskyard.client.documents import read_documents
from taskyard.client.issue_files import read_issues
from taskyard.client.skills import read_skill
from taskyard.core.errors import InvalidArgument
from tests.fuzz.targets.documents import LONGEST_MESSAGE, SKILL


@pytest.mark.parametrize("read", [read_documents, read_issues])
@pytest.mark.parametrize("half", [rb"\ud83d", rb"\uDE00", rb"\\\ud83d\ud83d\ude00"])
def test_half_a_character_is_refused_with_its_line(read, half):
    with pytest.raises(InvalidArgument, match=r"^f: line 2: \\u\w{4} is half of a character"):
        read(b'{"kind": "Agent",\n"name": "%s"}' % half, "f")


def test_an_escaped_backslash_begins_no_escape():
    [entry] = read_issues(rb'{"title": "\\ud83d"}', "f")
    assert entry.issue.title == r"\ud83d"


@pytest.mark.parametrize(
    ("read", "text", "end"),
    [
        (read_documents, b"kind: Agent\nname: a\nrun_timeout: %s", "is not a duration; write it like"),
        (read_documents, b"kind: Agent\nname: %s\nmodel: []", "model: it must be one value"),
        (read_issues, b"title: t\nbudget: {cost_usd: %s}", "is not a number"),
    ],
)
def test_a_long_value_does_not_bury_the_cause(read, text, end):
    with pytest.raises(InvalidArgument, match=f"^f: (document|entry) 1.*{end}") as refusal:
        read(text % (b"9" * 100_000), "f")
    assert len(refusal.value.message) < LONGEST_MESSAGE


def test_a_huge_command_is_refused_before_it_is_split(within_bounds):
    with pytest.raises(InvalidArgument, match="command: it is longer than 256 KiB"), within_bounds:
        read_documents(b"kind: Agent\nname: a\ncommand: " + b"x" * 4_000_000, "f")


def test_many_merges_into_a_large_mapping_are_quick(within_bounds):
    keys = ", ".join(f"k{n}: v" for n in range(40_000))
    merged = "{k0: lost, more: first}, " + "{}, " * 40_000 + "{more: lost}"
    text = f"kind: Agent\nname: a\nenv: {{{keys}, <<: [{merged}]}}"
    with within_bounds:
        [document] = read_documents(text.encode(), "f")
    assert (len(document.agent.env), document.agent.env["k0"], document.agent.env["more"]) == (
        40_001,
        "v",
        "first",
    )


@pytest.mark.parametrize("escape", [rb"\U99999999", rb"\U00110000"])
def test_an_escape_that_is_no_character_is_refused_in_a_skill(tmp_path, escape):
    (tmp_path / "SKILL.md").write_bytes(SKILL.replace(b"Formats", escape))
    with pytest.raises(InvalidArgument, match="front matter has an escape"):
        read_skill(tmp_path)


def test_a_skills_folders_are_not_followed_until_the_stack_runs_out(tmp_path):
    (tmp_path / "SKILL.md").write_bytes(SKILL)
    (tmp_path / ("deep/" * 60)).mkdir(parents=True)
    with pytest.raises(InvalidArgument, match="longer than 255 bytes"):
        read_skill(tmp_path)


def test_a_workspace_without_limits_is_still_a_workspace():
    [document] = read_documents(b"kind: Workspace\n", "f")  # This is what `export workspace` gives for it.
    assert document.WhichOneof("record") == "workspace"


def test_a_skills_path_that_cannot_be_read_is_refused_with_its_place(tmp_path):
    with pytest.raises(InvalidArgument, match=r"^f: document 1 \(Skill\): path: cannot read .*too long"):
        read_documents(b"kind: Skill\npath: " + b"x" * 300, "f", tmp_path)
