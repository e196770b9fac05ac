import pytest

from tests.support.lab import Lab
from tests.support.waiting import PATIENCE
from tests.web.browsers import launch, new_context, sign_in


def pytest_configure(config):
    config.addinivalue_line("markers", "both_browsers: CI runs it in Firefox too")


@pytest.fixture(scope="session")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="session")
def browser(tmp_path_factory, downloads):
    with (
        Lab(tmp_path_factory.mktemp("browser")) as lab,
        launch(lab, lean=True, downloads=downloads) as browser,
    ):
        yield browser


@pytest.fixture
def open_console(browser):
    """Opens signed-in pages. A script error, a breach of the policy or a foreign request fails the test."""
    contexts, faults = [], []

    def open_console(workspace, token=None, **options):
        url = workspace.cluster.gateway.url
        contexts.append(new_context(browser, base_url=url, **options))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE * 1000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda request: url in request.url or faults.append(request.url))
        sign_in(page, token or workspace.token)
        return page

    yield open_console
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def page(workspace, open_console):
    return open_console(workspace)
