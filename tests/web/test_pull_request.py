"""A pull request beside the diff. The test reports on it, as a connector would."""

from playwright.sync_api import expect

from taskyard.v1.config_pb2 import ApplyRequest
from taskyard.v1.forge_link_pb2 import ListForgeLinksRequest, ReportForgeLinkRequest, TakeInTicketRequest
from tests.support.ports import reserve_address


def pushed_issue(workspace, operator, forge_url):
    """An issue from a ticket, whose work has been pushed. A local repository stands in for the forge's."""
    url, home = f"{forge_url}/team/shop.git", workspace.folder / "a-home"
    home.mkdir()
    (home / ".gitconfig").write_text(f'[url "{workspace.repository().path}"]\n\tinsteadOf = {url}\n')
    workspace.agent(source="write('cart.py', 'full = True\\n')")
    workspace.runtime("a")
    forge = {"name": "hub", "type": "gitea", "url": forge_url, "token_secret": "FORGE_TOKEN"}
    shop = {"name": "shop", "url": url, "forge": "hub", "pull_request": True}
    shop["intake"] = {"label": "agent", "agent": "coder"}
    operator.config.Apply(ApplyRequest(documents=[{"forge": forge}, {"repository": shop}]))
    ticket = TakeInTicketRequest(repository="shop", ticket={"key": "12"}, account="alice", title="Fix")
    return workspace.settled(operator.forge_links.TakeInTicket(ticket).link.issue_id)


def test_the_four_facts_follow_the_forge_and_say_which_commit_they_are_about(workspace, page):
    operator = workspace.cluster.client(workspace.cluster.operator_token, workspace=workspace.name)
    forge_url = f"http://{reserve_address()}"
    commit = pushed_issue(workspace, operator, forge_url).work.commit
    pull = {"repository": "shop", "number": 7, "url": f"{forge_url}/7", "state": "PULL_REQUEST_STATE_OPEN"}

    def report(head, **facts):
        [link] = operator.forge_links.ListForgeLinks(ListForgeLinksRequest()).links
        evidence = {fact: {"commit": head, "names": [name]} for fact, name in facts.items()}
        now = pull | {"head_commit": head, "work_commit": commit, "evidence": evidence}
        unchanged = {"link_id": link.id, "revision": link.revision, "ticket": link.ticket}
        operator.forge_links.ReportForgeLink(ReportForgeLinkRequest(**unchanged, pull_request=now))

    page.goto("/issues/1/changes")
    report(commit, run_ended="coder", checks_passed="tests")
    beside = page.get_by_role("region", name="Pull request 7 of shop")
    expect(beside.get_by_role("link")).to_have_attribute("href", pull["url"])
    expect(beside.locator("[data-holds=true]")).to_have_text(["Run ended coder", "Checks passed tests"])
    expect(beside.locator("[data-holds=false]")).to_have_text(["Approved", "Merged"])
    expect(beside).not_to_contain_text("Its head is not")

    report("f" * 40)
    expect(beside).to_contain_text("Its head is not the commit that is shown here.")
    expect(beside.locator("[data-holds=true]")).to_have_count(0)
