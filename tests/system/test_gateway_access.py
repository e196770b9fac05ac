"""Who the gateway answers, and how it starts and stops."""

import sys

import pytest

from tests.support.http import Http, refusal
from tests.support.metrics import scrape
from tests.support.ports import reserve_address

NEW_ISSUE = ("IssueService/CreateIssue", {"issue": {"title": "From a browser"}})
OWN_PAGE = {"sec-fetch-site": "same-origin"}


@pytest.fixture
def browser(cluster):
    with Http(cluster.gateway.url) as http:
        yield http


def sign_in(browser, token, headers=OWN_PAGE):
    return browser.post("/login", data={"token": token}, headers=headers)


def test_signing_in_sets_a_cookie_that_scripts_and_other_sites_cannot_use(workspace, browser):
    assert browser.get("/inbox?all=1").headers["location"] == "/login?next=%2Finbox%3Fall%3D1"
    attributes = sign_in(browser, f" {workspace.token}\n").headers["set-cookie"].lower().split("; ")
    assert {"httponly", "samesite=lax"} <= set(attributes)
    assert "secure" not in attributes
    page = browser.get("/inbox")
    assert page.status_code == 200
    assert workspace.token not in page.text
    [(name, value)] = browser.cookies.items()
    assert workspace.token not in value
    browser.post("/logout", headers=OWN_PAGE)
    assert browser.get("/inbox").status_code == 303
    assert browser.get("/inbox", headers={"cookie": f"{name}={value}"}).status_code == 303
    # Release 0.1.0 kept the token itself in the cookie.
    assert browser.get("/inbox", headers={"cookie": f"{name}=token={workspace.token}"}).status_code == 200


def test_wrong_tokens_and_machines_tokens_do_not_sign_in(workspace, browser):
    tokens = ("", "wrong", "naïve", workspace.runtime_token)
    assert [sign_in(browser, token).status_code for token in tokens] == [401, 401, 401, 403]
    assert not browser.cookies


def test_the_cookie_changes_nothing_from_another_site(workspace, browser):
    sign_in(browser, workspace.token)
    own_origin = workspace.cluster.gateway.url
    for headers in (
        {},
        {"origin": "null"},
        {"origin": "https://elsewhere.invalid"},
        {"origin": "http://127.0.0.1:1"},
        {"sec-fetch-site": "cross-site"},
        {"sec-fetch-site": "same-site", "origin": own_origin},
    ):
        assert refusal(browser.rpc(*NEW_ISSUE, headers=headers)) == (403, "CROSS_SITE_REQUEST"), headers
        assert browser.post("/api/issues/1/rerun", headers=headers).status_code == 403
    assert browser.rpc(*NEW_ISSUE, headers={"origin": own_origin}).json()["issue"]["number"] == "1"


def test_another_site_cannot_sign_a_browser_in(workspace, browser):
    assert sign_in(browser, workspace.token, {"origin": "https://elsewhere.invalid"}).status_code == 403


def test_every_answer_carries_a_strict_policy(workspace, browser):
    sign_in(browser, workspace.token)
    for path in ("/", "/login", "/nothing", "/api/nothing", "/static/0/icon.svg"):
        headers = browser.get(path).headers
        assert headers["content-security-policy"].startswith("default-src 'none'; script-src 'self';")
        assert "unsafe" not in headers["content-security-policy"]
        assert headers["x-content-type-options"] == "nosniff"


def test_a_viewer_reads_and_changes_nothing(workspace, browser):
    workspace.create_agent("coder", provider="command", command=["true"])
    workspace.create_issue("Look only", assignee="coder")
    sign_in(browser, workspace.cluster.create_token(workspace.name, "viewer"))
    browser.headers.update(OWN_PAGE)
    assert "Look only" in browser.get("/issues/1").text
    assert browser.rpc(*NEW_ISSUE).status_code == 403
    assert browser.post("/api/issues/1/rerun").status_code == 403
    assert browser.post(f"/api/workspaces/{workspace.name}/issues/1/resume").status_code == 403
    assert len(workspace.tasks()) == 1


def test_a_second_replica_serves_the_cookie_behind_a_proxy_that_ends_tls(workspace, browser):
    listen, metrics = reserve_address(), reserve_address()
    settings = ("--listen", listen, "--allowed-host", "*.example.invalid", "--metrics-listen", metrics)
    workspace.serve("gateway", "gateway", *settings)
    outside = {"host": "Yard.example.invalid", "origin": "https://Yard.example.invalid"}
    assert refusal(browser.get("/login", headers=outside)) == (421, "FOREIGN_HOST")
    assert browser.get("/healthz", headers=outside).status_code == 200

    with Http(f"http://{listen}") as proxy:
        assert proxy.get("/login", headers={"host": "example.invalid.elsewhere"}).status_code == 421
        cookie, *attributes = sign_in(proxy, workspace.token, outside).headers["set-cookie"].split("; ")
        assert "Secure" in attributes
        assert proxy.rpc(*NEW_ISSUE, headers=outside | {"cookie": cookie}).status_code == 200
    assert browser.get("/issues/1", headers={"host": "localhost", "cookie": cookie}).status_code == 200
    assert scrape(metrics).total("taskyard_rpcs_total", method="CreateIssue", code="OK") == 1


def test_it_listens_without_a_scheduler_and_stops_with_a_stream_open(workspace):
    cable, listen = workspace.cable(workspace.cluster.address), reserve_address()
    cable.cut()
    gateway = workspace.serve("gateway", "gateway", "--listen", listen, "--server", cable.address)
    with Http(f"http://{listen}", workspace.token) as http:
        assert http.get("/healthz").text == "ok\n"
        assert refusal(http.rpc("TokenService/GetCaller")) == (503, "UNREACHABLE")
        cable.mend()
        with http.events("/api/events") as events:
            assert next(events).name == "ready"
            cable.cut()
            assert [(event.name, event.data["code"]) for event in events] == [("failure", "unavailable")]
        cable.mend()
        with http.events("/api/events") as events:
            assert next(events).name == "ready"
            gateway.terminate()
            assert list(events) == []
    assert gateway.wait() == 0
    assert "Traceback" not in gateway.log


def test_a_taken_port_gets_one_sentence(workspace):
    argv = [sys.executable, "-m", "taskyard.gateway", "--listen", workspace.cluster.gateway.address]
    gateway = workspace.spawn("gateway", argv)
    assert gateway.wait() == 1
    [line] = gateway.log.splitlines()
    assert "the port is taken" in line
