"""The system's browsers, for the tests, the benchmarks and the pictures."""

import json
import os
import re
import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support.waiting import PATIENCE

CHOSEN = os.environ.get("TASKYARD_TEST_BROWSER", "chromium")

# For each browser: the names of its program, and what keeps it from every host but 127.0.0.1.
_BROWSERS = {
    "chromium": (
        ("chromium", "chromium-browser"),
        {"args": ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]},
    ),
    # This channel drives an ordinary Firefox over WebDriver BiDi, in place of Playwright's own build.
    "firefox": (
        ("firefox-esr", "firefox"),
        {"channel": "moz-firefox", "firefox_user_prefs": {"network.dns.disabled": True}},
    ),
}
# Firefox's driver numbers every click as a first one, so the page numbers those that a test announces.
_COUNT_CLICKS = """{
    let count = 1;
    const next = () => {
        count = Number(sessionStorage.nextClick ?? 1);
        if (sessionStorage.nextClick === "1") sessionStorage.nextClick = 2;
        else sessionStorage.removeItem("nextClick");
    };
    addEventListener("pointerdown", next, { capture: true });
    const number = (event) => event.detail && Object.defineProperty(event, "detail", { value: count });
    addEventListener("click", number, { capture: true });
}"""
# To fill in a number, Firefox's driver appends the new digits to the old ones.
_REPLACE_NUMBERS = """{
    const replace = ({ target, isTrusted, data }) => {
        if (target.type === "number" && !isTrusted && data) target.value = data;
    };
    addEventListener("input", replace, { capture: true });
}"""
_NOTE_BODY = """(method) => {
    const send = window.fetch;
    window.fetch = (address, options) => {
        if (String(address).endsWith(`/${method}`)) window.sentBody = options.body;
        return send(address, options);
    };
}"""


@contextmanager
def launch(lab, *, lean=False, downloads=None):
    """Start the browser that TASKYARD_TEST_BROWSER names. It saves files in the folder `downloads`.

    With `lean`, Chromium's headless shell is preferred. It is the same engine, without the cost of windows.
    """
    assert CHOSEN in _BROWSERS, f"TASKYARD_TEST_BROWSER must be one of {', '.join(_BROWSERS)}."
    names, options = _BROWSERS[CHOSEN]
    preferred = (f"{CHOSEN}-headless-shell",) if lean else ()
    program = next(filter(None, map(shutil.which, preferred + names)), None)
    assert program, f"The console's tests need {CHOSEN} on PATH: apt-get install {names[0]}"
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        browser = playwright[CHOSEN].launch(
            executable_path=program, env=lab.env, downloads_path=downloads, **options
        )
        yield browser
        browser.close()


def new_context(browser, **options):
    """A fresh profile, in which double clicks and typed numbers work alike in either browser."""
    context = browser.new_context(**options)
    if CHOSEN == "firefox":
        context.add_init_script(_COUNT_CLICKS + _REPLACE_NUMBERS)
    return context


def announce_double_click(page):
    """Make the next two clicks count as one double click in Firefox too, even if the first opens a page."""
    if CHOSEN == "firefox":
        page.evaluate("sessionStorage.nextClick = 1")


def double_click(button):
    button.wait_for()
    announce_double_click(button.page)
    button.dblclick()


def sign_in(page, token):
    page.goto(f"/login#token={token}", wait_until="commit")
    expect(page.get_by_role("heading", name="Today", exact=True)).to_be_visible()


def wait_until_live(page):
    expect(page.locator("html")).to_have_attribute("data-connection", "live")


def press(place, name):
    place.get_by_role("button", name=name, exact=True).click()


def agree_to_everything(page):
    """Answer yes to each question that the page asks. The list that this returns gets their texts."""
    asked = []
    page.on("dialog", lambda dialog: (asked.append(dialog.message), dialog.accept()))
    return asked


def fill_in(page, values):
    """Set the controls of the open dialog, each found by a part of its label."""
    dialog = page.get_by_role("dialog")
    dialog.evaluate("dialog => dialog.querySelectorAll('details').forEach((each) => (each.open = true))")
    for label, value in values.items():
        control = dialog.get_by_label(label).first
        if isinstance(value, bool):
            control.set_checked(value)
        elif control.evaluate("control => control.tagName") == "SELECT":
            control.select_option(value)
        else:
            control.fill(value)


def create(page, address, kind, values):
    """Create a record with the button on the page that lists its kind."""
    page.goto(address)
    press(page, f"New {kind}")
    fill_in(page, values)
    press(page, f"Create {kind}")
    expect(page.locator("dialog.record")).to_have_count(0)


def revealed(page):
    """The secrets that a dialog shows once, by their labels. The dialog is then closed."""
    expect(page.locator(".secret").first).to_be_visible()
    read = "labels => Object.fromEntries(labels.map((label) => [label.textContent, label.control.value]))"
    values = page.locator(".secret label").evaluate_all(read)
    press(page, "Done")
    return values


def changes_sent(page, event="request"):
    """A list that gets the name of each call that changes something, when it is sent or at its `response`."""
    sent, changing = [], re.compile(r"Service/(?!Get|List|Validate|Count|Preview|Compare)(\w+)$")
    page.on(event, lambda each: sent.extend(changing.findall(each.url)))
    return sent


@contextmanager
def request_sent(page, method):
    """A dictionary that gets the fields of a call. It asks the page, since Firefox does not tell them."""
    fields = {}
    page.evaluate(_NOTE_BODY, method)
    with page.expect_request(f"**/{method}"):
        yield fields
    fields.update(json.loads(page.evaluate("window.sentBody")))
