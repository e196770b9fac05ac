"""Fixtures for every suite. `docs/testing.md` describes them."""

import gc
import os
import signal
from contextlib import ExitStack

import hypothesis
import pytest

from taskyard.runtime_agent.system.processes import guarded
from tests.support.cluster import PATIENT_TIMINGS, SHORT_TIMINGS, Cluster
from tests.support.lab import Lab, forget_own_settings, open_labs
from tests.support.postgres import NO_POSTGRES, any_postgres, scratch_database

_UNTIMED = {"deadline": None, "suppress_health_check": [hypothesis.HealthCheck.too_slow]}
hypothesis.settings.register_profile("quick", max_examples=50, derandomize=True, **_UNTIMED)
hypothesis.settings.register_profile("histories", max_examples=800, derandomize=True, **_UNTIMED)
hypothesis.settings.register_profile("thorough", max_examples=2000, derandomize=False, **_UNTIMED)
hypothesis.settings.load_profile("quick")


def pytest_configure(config):
    config.addinivalue_line("markers", "postgres: needs a PostgreSQL server")
    forget_own_settings()
    # A shell's background job ignores Ctrl-C, and so would every process that a test starts.
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_itemcollected(item):
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    if "postgres_server" in item.fixturenames or any(
        isinstance(p, str) and p == "postgres" for p in parameters
    ):
        item.add_marker("postgres")


def pytest_collection_finish():
    # Modules and collected tests stay to the end, so the garbage collector need not keep visiting them.
    gc.freeze()
    gc.set_threshold(10_000)


@pytest.fixture
def lab(tmp_path_factory):
    """A small environment with no service in it."""
    with Lab(tmp_path_factory.mktemp("lab")) as lab:
        yield lab


@pytest.fixture(scope="session")
def shared_guard():
    """Lets the runtime's code, called in this process, start its helper programs, such as git."""
    with guarded() as guard:
        yield guard


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """This worker's shared cluster. Do not kill or freeze its services."""
    with Cluster(tmp_path_factory.mktemp("shared"), **PATIENT_TIMINGS) as cluster:
        yield cluster


@pytest.fixture
def workspace(cluster):
    """A fresh workspace on the shared cluster."""
    workspace = cluster.workspace()
    yield workspace
    workspace.close()


@pytest.fixture
def make_cluster(tmp_path_factory):
    """Starts private clusters with short timings. It takes what `Cluster` takes."""
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(
            Cluster(tmp_path_factory.mktemp("cluster"), **SHORT_TIMINGS | options)
        )


@pytest.fixture(scope="session")
def postgres_server():
    """The URL of a server on which databases may be created."""
    with any_postgres() as url:
        if url is None:
            pytest.skip(NO_POSTGRES)
        yield url


@pytest.fixture
def postgres_url(postgres_server):
    """The URL of a fresh database."""
    with scratch_database(postgres_server) as url:
        yield url


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """Fail the test if a traceback was logged during it, also by a service that tests share."""
    try:
        return (yield)
    finally:
        if tracebacks := "\n".join(filter(None, (lab.take_tracebacks() for lab in open_labs))):
            pytest.fail(tracebacks, pytrace=False)


pytest_runtest_teardown = pytest_runtest_call


def _refuse_skip_in_ci(report):
    if report.skipped and os.environ.get("CI"):
        reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longrepr
        report.outcome, report.longrepr = "failed", f"Nothing may be skipped in CI. {reason}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _refuse_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = _refuse_skip_in_ci((yield))
    if report.failed:
        for lab in open_labs:
            report.sections += [(f"Log of {name}", log) for name, log in lab.logs().items() if log]
    return report


def pytest_terminal_summary(terminalreporter):
    count = sum(NO_POSTGRES in str(report.longrepr) for report in terminalreporter.stats.get("skipped", []))
    if count:
        terminalreporter.write_sep("!", f"{count} tests were skipped", red=True, bold=True)
        terminalreporter.write_line(NO_POSTGRES, red=True, bold=True)
