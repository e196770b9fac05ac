"""`issue import`: a list of issues with their dependencies, all or none."""

import json

import pytest

from tests.store.harness import word
from tests.store.night import running
from tests.support.manual import ROOT
from tests.support.repository import Repository

EXAMPLE = ROOT / "docs/examples/night.yaml"


@pytest.fixture
def bring_in(cli, tmp_path):
    def run(text, code=0, options=""):
        (path := tmp_path / "issues.yaml").write_bytes(text.encode())
        return " ".join(cli(f"issue import {path} {options}", code).split())

    return run


def issues(store):
    return list(store.ListIssues(page_size=1000).issues)[::-1]


def test_the_manuals_example_is_filed_however_it_was_saved(store, runtime, bring_in):
    text = "\ufeff---\n---\n" + EXAMPLE.read_text().replace("\n", "\r\n").replace("after:", "After:")
    options = "--assign coder --repo https://example.com/app.git"
    assert "dry run" in bring_in(text, options=f"{options} --dry-run")
    assert not issues(store)

    assert "4 todo Describe invoices" in bring_in(text, options=options)

    found = issues(store)
    assert [(list(each.after), each.stack) for each in found] == [
        ([], False),
        ([1], True),
        ([1], True),
        ([2, 3], False),
    ]
    assert (found[0].priority, found[2].budget.cost_usd, found[3].repositories[0].name) == (10, 5, "app")
    assert running(store, runtime) == [1]
    assert [each.method for each in store.ListAuditEntries(issue="3").entries] == ["ImportIssues"]


def test_entries_name_later_entries_and_earlier_issues(store, runtime, bring_in, tmp_path, monkeypatch):
    store.file_issue(key="JIRA-7")
    store.file_issue()
    store.Apply(documents=[{"workflow": {"name": "flow", "nodes": [{"id": "do", "agent": "coder"}]}}])
    monkeypatch.chdir(Repository(tmp_path / "app").path)
    text = """
issues:
  - {title: Last, key: last, after: [Middle, JIRA-7, "#2"], workflow: flow}
  - {title: Middle, id: middle, key: middle, parent: whole, agent: coder}
  - {title: Whole, key: whole, repo: .}
"""
    bring_in(text)
    assert "has that key already" in bring_in(text)

    last, middle, whole = issues(store)[2:]
    assert (last.after, last.waiting_for, word(last)) == ([4, 1, 2], [4, 1, 2], "in_progress")
    assert (middle.parent, whole.awaited_sub_issues, word(whole)) == (5, [4], "draft")
    assert last.repositories == middle.repositories == whole.repositories
    assert (last.repositories[0].url, bool(last.repositories[0].host)) == (str(tmp_path / "app"), True)


@pytest.mark.parametrize(
    ("rest", "complaint"),
    [
        ("- {name: b, title: B, after: c}\n- {title: C, name: c, after: b}", "next: 'b' -> 'c' -> 'b'."),
        ("- {title: B, after: nobody}", "Entry 2 ('B'): after: 'nobody' is neither"),
        ("- {title: B, after: 1}", "Entry 2 ('B'): after: '1' is neither"),
        ("- title: B\n  after: #12", "entry 2: after: it is empty"),
        ("- {title: B, name: A}", "entry 1 is called 'A' too"),
        ("- {title: B, assignee: nobody}", "Entry 2 ('B'): There is no agent"),
        ("- {title: B, workflow: gone}", "Entry 2 ('B'): workflow: There is no workflow 'gone'"),
        ("- {title: B, aftr: a}", "entry 2: 'aftr' is not a field; did you mean 'after'?"),
        ("- {name: b}", "entry 2: it needs a `title`"),
        ("- {title: B}\n" * 1000, "more than 1,000 issues"),
    ],
    ids=lambda value: value[:30],
)
def test_one_bad_entry_files_nothing(store, runtime, bring_in, rest, complaint):
    assert complaint in bring_in(f"- {{name: a, title: A, assignee: coder}}\n{rest}", 2)
    assert (issues(store), runtime.runs) == ([], [])


def test_a_long_chain_is_filed_in_any_order(store, runtime, bring_in):
    chain = [
        {"name": f"n{at}", "title": "Link", "after": [f"n{at + 1}"] * (at < 300)} for at in range(1, 301)
    ]
    bring_in(json.dumps(chain), options="--assign coder")
    assert running(store, runtime) == [300]
