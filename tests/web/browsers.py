"""The system's browsers, for the tests, the benchmarks and the pictures."""

import os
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


@contextmanager
def launch(lab):
    """Start the browser that TASKYARD_TEST_BROWSER names."""
    assert CHOSEN in _BROWSERS, f"TASKYARD_TEST_BROWSER must be one of {', '.join(_BROWSERS)}."
    names, options = _BROWSERS[CHOSEN]
    program = next(filter(None, map(shutil.which, names)), None)
    assert program, f"The console's tests need {CHOSEN} on PATH: apt-get install {names[0]}"
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        browser = playwright[CHOSEN].launch(executable_path=program, env=lab.env, **options)
        yield browser
        browser.close()


def sign_in(page, token):
    page.goto(f"/login#token={token}", wait_until="commit")
    expect(page.get_by_role("heading", name="Board")).to_be_visible()


def wait_until_live(page):
    expect(page.locator("html")).to_have_attribute("data-connection", "live")
