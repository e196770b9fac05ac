"""Forges as records, and the store's half of a link. tests/forge has the loop with a real forge."""

import pytest

from taskyard.client.documents import read_documents, write_documents
from taskyard.core.errors import Aborted, FailedPrecondition, InvalidArgument, PermissionDenied
from tests.store.harness import OPERATOR, word

SET_UP = b"""
kind: Forge
name: hub
type: gitea
url: https://git.example.com
token_secret: FORGE_TOKEN
---
kind: Repository
name: shop
url: https://git.example.com/team/shop.git
pull_request: true
forge: hub
intake:
  label: agent
  agent: coder
merge: squash
"""
TICKET = {"key": "12"}


@pytest.fixture(autouse=True)
def set_up(store):
    store.Apply(OPERATOR, documents=read_documents(SET_UP, "set-up")[::-1])


def take_in(store):
    return store.TakeInTicket(OPERATOR, repository="shop", ticket=TICKET, account="alice", title="Fix").link


def test_an_export_is_what_was_applied(store):
    store.ReportForge(OPERATOR, forge="hub", health={"account": "bot"})
    records = [*store.ListForges().forges, *store.ListRepositories().repositories]
    assert write_documents(records) == SET_UP.decode().lstrip()


@pytest.mark.parametrize(
    ("kind", "fields", "sentence"),
    [
        ("Forge", {"type": "svn"}, "type: choose"),
        ("Forge", {"url": "https://me:pw@example.com"}, "without a password"),
        ("Forge", {"token_secret": "ghp_abc-def"}, "not its value"),
        ("Forge", {"app_id": "1"}, "either"),
        ("Repository", {"forge": ""}, "need one"),
        ("Repository", {"pull_request": False}, "needs `pull_request`"),
        ("Repository", {"url": "/home/me/shop"}, "with a forge"),
        ("Repository", {"intake": {"label": "agent"}}, "either"),
    ],
)
def test_bad_settings_are_refused(store, kind, fields, sentence):
    record = {"id": "hub" if kind == "Forge" else "shop", **fields}
    with pytest.raises(InvalidArgument, match=sentence):
        getattr(store, f"Update{kind}")(
            OPERATOR, **{kind.lower(): record}, update_mask={"paths": list(fields)}
        )


def test_deleting_the_intakes_agent_names_the_repository(store):
    assert store.DeleteAgent(agent="coder").used_by == ["repository shop"]
    assert [each.reason for each in store.GetForge(forge="hub").forge.health.problems] == ["BAD_INTAKE"]


def test_a_ticket_has_one_issue_and_its_news_counts_once(store):
    link = take_in(store)
    assert take_in(store) == link
    news = [{"key": "post:1", "kind": "FORGE_NEWS_KIND_MESSAGE", "account": "alice", "body": "More."}] * 2
    report = {"link_id": link.id, "revision": link.revision, "ticket": TICKET, "news": news}

    with pytest.raises(PermissionDenied):
        store.ReportForgeLink(**report)
    revision = store.ReportForgeLink(OPERATOR, **report).link.revision
    with pytest.raises(Aborted):
        store.ReportForgeLink(OPERATOR, **report)
    store.ReportForgeLink(OPERATOR, **report | {"revision": revision})

    assert [each.author.name for each in store.ListComments(issue="1").comments] == ["alice@hub"]
    assert [word(each) for each in store.ListIssues().issues] == ["todo"]


def test_a_forge_that_nobody_serves_is_a_problem_and_goes_only_when_it_is_unused(store):
    take_in(store)
    store.wait(60)
    assert any("No connector serves it" in each.message for each in store.GetStatus().problems)
    with pytest.raises(FailedPrecondition, match="named by shop"):
        store.DeleteForge(OPERATOR, forge="hub")

    store.DeleteRepository(repository="shop")
    store.DeleteForge(OPERATOR, forge="hub")

    assert not store.ListForgeLinks().links
