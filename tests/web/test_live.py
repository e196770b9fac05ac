"""Outages, the keyboard and the theme."""

from playwright.sync_api import expect

from tests.web.browsers import CHOSEN, wait_until_live


def test_pages_catch_up_after_the_scheduler_and_the_gateway_restart(make_cluster, open_console):
    cluster = make_cluster(offline_after="45s")
    workspace = cluster.workspace()
    script = workspace.agent(source="say('before'); gate(); say('during'); gate('end'); say('after')")
    workspace.runtime()
    workspace.create_issue("Outlast a restart", assignee="coder")
    board, page, late = (open_console(workspace) for _ in range(3))
    board.goto("/board")
    page.goto("/issues/1")
    lines = page.locator("task-transcript p.text")
    expect(lines).to_have_text(["before"])
    page.get_by_label("Message").fill("Still here")

    cluster.scheduler.kill()
    expect(page.get_by_text("Reconnecting")).to_be_visible()
    assert late.goto("/issues/1").status == 503
    script.open()
    cluster.scheduler.start()
    expect(lines).to_have_text(["before", "during"])
    expect(late.get_by_role("heading", name="Outlast a restart")).to_be_visible()

    cluster.gateway.kill()
    script.open("end")
    workspace.settled("1")
    cluster.gateway.start()
    expect(board.locator("#column-review_pending")).to_contain_text("Outlast a restart")
    expect(lines).to_have_text(["before", "during", "after"])
    expect(page.get_by_text("Reconnecting")).to_be_hidden()
    expect(page.get_by_label("Message")).to_have_value("Still here")


def test_the_keyboard_alone_files_and_finds_an_issue(page):
    wait_until_live(page)
    page.keyboard.press("c")
    expect(page.get_by_label("Title")).to_be_focused()
    wait_until_live(page)
    page.keyboard.type("Just keys")
    page.keyboard.press("Control+Enter")
    page.wait_for_url("/issues/1")
    page.keyboard.type("gb")
    page.wait_for_url("/board")
    page.keyboard.press("j")
    expect(page.locator(".card")).to_be_focused()
    page.keyboard.press("?")
    expect(page.get_by_role("dialog", name="Keyboard shortcuts")).to_be_visible()
    page.keyboard.press("Escape")
    page.keyboard.press("/")
    expect(page.get_by_label("Search issues")).to_be_focused()


def test_the_theme_follows_the_system_until_it_is_chosen(workspace, open_console):
    def is_dark():
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(colour.removeprefix("rgb(").split(",")[0]) < 128

    page = open_console(workspace, color_scheme="dark")
    wait_until_live(page)
    system_is_dark = page.evaluate("matchMedia('(prefers-color-scheme: dark)').matches")
    assert system_is_dark or CHOSEN == "firefox"  # Playwright cannot set the scheme of an ordinary Firefox.
    assert is_dark() == system_is_dark
    page.get_by_role("button", name="Light or dark").click()
    page.reload()
    assert is_dark() != system_is_dark


def test_a_lost_attempts_late_lines_go_under_that_attempt(page):
    draw = """async (entries) => {
        const script = document.querySelector("script[type=module][src]").src;
        const { LogView } = await import(new URL("log-view.js", script));
        const view = new LogView();
        for (const [attempt, text] of entries) view.add({ kind: "text", attempt, text });
        return [...view.rows.querySelectorAll("p")].map((row) => row.textContent);
    }"""

    assert page.evaluate(draw, [[1, "alone"]]) == ["alone"]
    rows = page.evaluate(draw, [[2, "working"], [1, "broke"], [2, "done"], [1, "stopped"]])
    assert rows == ["Attempt 1", "broke", "stopped", "Attempt 2", "working", "done"]
