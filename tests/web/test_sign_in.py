"""Named people in the browser: through an identity provider, by invitation, and for a terminal."""

import re

import pytest
from playwright.sync_api import expect

from taskyard.v1.event_pb2 import ListAuditEntriesRequest
from taskyard.v1.workflow_pb2 import CreateWorkflowRequest
from tests.support.environment import variables
from tests.support.http import Http
from tests.support.identity_provider import Provider
from tests.support.lab import TASKYARD, Lab
from tests.support.waiting import PATIENCE, eventually


@pytest.fixture(scope="module")
def provider(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("provider")) as lab:
        yield Provider(lab)


@pytest.fixture
def new_page(browser):
    contexts = []

    def new_page(url):
        contexts.append(browser.new_context(base_url=url))
        contexts[-1].set_default_timeout(PATIENCE * 1000)
        return contexts[-1].new_page()

    yield new_page
    for context in contexts:
        context.close()


def sign_in(page, subject, path="/"):
    page.goto(path)
    page.get_by_role("link", name="single sign-on").click()
    page.locator("input[name=sub]").fill(subject)
    page.keyboard.press("Enter")
    return page


def test_only_the_other_person_passes_a_gate_that_excludes_the_author(workspace, provider, new_page):
    url = provider.gateway_for(workspace)
    workspace.agent("coder")
    workspace.runtime()
    node = {"id": "build", "agent": "coder", "review": {"exclude_author": True}}
    workspace.client.workflows.CreateWorkflow(
        CreateWorkflowRequest(workflow={"name": "flow", "nodes": [node]})
    )
    provider.add_user("ada")
    provider.add_user("bob")
    bob = sign_in(new_page(url), "bob", "/inbox")
    expect(bob.get_by_text("Nothing needs you")).to_be_visible()

    ada = sign_in(new_page(url), "ada", "/new/issue?workflow=flow")
    ada.get_by_label("Title").fill("Fix the build")
    ada.keyboard.press("Control+Enter")
    expect(ada.locator("#step-build")).to_contain_text("needs someone else")
    expect(ada.get_by_role("button", name="Approve")).to_have_count(0)

    bob.get_by_role("link", name="waits for your review").click()
    bob.get_by_role("button", name="Approve").first.click()
    expect(ada.locator("#issue-status")).to_contain_text("Completed")
    expect(ada.locator("article.comment", has_text="Approved step build")).to_contain_text("bob")
    expect(ada.get_by_label("Properties")).to_contain_text(re.compile(r"Filed by\s*ada"))
    audit = workspace.client.events.ListAuditEntries(ListAuditEntriesRequest(issue="1")).entries
    assert [(each.actor.person, each.method) for each in audit] == [
        ("bob", "ReviewStep"),
        ("ada", "CreateIssue"),
    ]


def test_each_bad_sign_in_is_refused_with_what_to_do(workspace, provider):
    url = provider.gateway_for(workspace, oidc_group="developers")

    def outcome(subject, going=str, returning=str, start="/login/provider", **claims):
        provider.add_user(subject, **{"groups": ["developers"]} | claims)
        with Http(url) as browser:
            there = browser.get(start).headers["location"]
            assert "code_challenge_method=S256" in there
            back = browser.post(going(there), data={"sub": subject}).headers["location"]
            answer = browser.get(returning(back))
            assert (browser.get("/inbox").status_code == 200) == (answer.status_code == 303)
            return answer.headers.get("location", answer.text)

    assert outcome("cy", start="/login/provider?next=//elsewhere.invalid") == "/"
    assert "wrong state); start again" in outcome(
        "cy", returning=lambda url: url.replace("state=", "state=x")
    )
    assert "nonce of another sign-in" in outcome("cy", going=lambda url: url.replace("nonce=", "nonce=x"))
    assert "refused the code" in outcome("cy", returning=lambda url: url.replace("code=", "code=x"))
    assert "verify it at your identity provider" in outcome("dee", email_verified=False)
    assert "use your work account" in outcome("eve", email="eve@example.com.elsewhere.invalid")
    assert "ask an admin to add you" in outcome("fay", groups=["sales"])


def test_an_invited_person_signs_in_once_and_approves_their_terminal(workspace, lab, new_page):
    cluster, url = workspace.cluster, workspace.cluster.gateway.url
    admin = variables({"token": cluster.create_token(workspace.name, "admin")})
    workspace.cli("person", "create", "ada", "--email", "ada@example.com", env=admin)
    link = "/login#" + workspace.cli("person", "invite", "ada", env=admin).stdout.strip().partition("#")[2]
    page, late = new_page(url), new_page(url)
    page.goto(link, wait_until="commit")
    expect(page.get_by_role("heading", name="Today", exact=True)).to_be_visible()
    late.goto(link)
    expect(late.get_by_role("alert").first).to_contain_text("has been used")

    login = lab.spawn("login", [TASKYARD, "login", cluster.address])
    code, path = eventually(lambda: re.search(r"code (\w+):\s+\S+(/login/terminal\S+)\n", login.log)).groups()
    page.goto(path)
    expect(page.locator("#login-code")).to_have_text(code)
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_text("The terminal is signed in")).to_be_visible()
    assert login.wait() == 0
    assert "ada (member)" in lab.cli("whoami").stdout

    page.goto("about:blank")  # An open page would leave by itself, and cut the next visit short.
    workspace.cli("person", "disable", "ada", env=admin)
    page.goto("/inbox")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    assert "revoked" in lab.cli("whoami", check=False).stderr
    assert re.search(r"admin +UpdatePerson +person ada +disabled", workspace.cli("audit").stdout)
