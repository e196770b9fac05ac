"""The system's Chromium, for the tests and the benchmark."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support.waiting import PATIENCE

_LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


@contextmanager
def chromium(lab):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "The console's tests need Chromium on PATH: apt-get install chromium"
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=[_LOOPBACK_ONLY], env=lab.env)
        yield browser
        browser.close()


def sign_in(page, token):
    page.goto(f"/login#token={token}", wait_until="commit")
    expect(page.get_by_role("heading", name="Board")).to_be_visible()


def wait_until_live(page):
    expect(page.locator("html")).to_have_attribute("data-connection", "live")
