"""The harness fails a test for a traceback in a log, and for a skip in CI. This runs pytest to see it."""

import sys
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest

from tests.support.lab import Lab

CHECKOUT = Path(__file__).parents[3]

CASES = """
import sys
import pytest
from tests.support.lab import Lab

SERVICE = '''
import structlog, sys
from taskyard.rpc.logs import configure_logging
configure_logging("service", sys.argv[1], "info")
try:
    1 / 0
except Exception:
    structlog.get_logger().exception("call failed")
'''
QUOTING = r"import sys; sys.stderr.write(repr('failed: Traceback (most recent call last):'))"

def run(lab, source, *args):
    lab.spawn(f"process-{len(lab.processes)}", [sys.executable, "-c", source, *args]).wait()

@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("shared")) as lab:
        yield lab

@pytest.fixture
def crashing_at_the_end(shared):
    yield
    run(shared, "1 / 0")

def test_text(shared): run(shared, SERVICE, "text")
def test_json(shared): run(shared, SERVICE, "json")
def test_innocent(shared): run(shared, QUOTING)
def test_teardown(crashing_at_the_end): pass
def test_never_awaited(lab): run(lab, "async def work(): pass\\nwork()")

def test_closed_lab(tmp_path):
    with Lab(tmp_path) as lab:
        run(lab, "1 / 0")

def test_log_of_up(lab):
    (lab.folder / "home/taskyard/logs").mkdir(parents=True)
    (lab.folder / "home/taskyard/logs/gateway.log").write_text("Traceback (most recent call last):\\n")

def test_expected(lab):
    run(lab, "1 / 0")
    assert "ZeroDivisionError" in lab.take_tracebacks()

def test_skip(): pytest.skip("no such program")

@pytest.mark.skipif(True, reason="only root can")
def test_skipif(): pass
"""


@pytest.fixture(scope="module")
def failures(tmp_path_factory):
    """What each case failed with under `CI=true`, by name. It is empty for one that did not fail."""
    with Lab(tmp_path_factory.mktemp("verdicts")) as lab:
        (lab.folder / "test_cases.py").write_text(CASES)
        (lab.folder / "test_module.py").write_text("import pytest\npytest.importorskip('no_such_module')")
        options = ["-p", "tests.conftest", "--continue-on-collection-errors", "--junitxml=report.xml"]
        argv = [sys.executable, "-m", "pytest", *options, f"--basetemp={lab.folder / 'temporary'}"]
        env = {"CI": "true", "PYTHONPATH": str(CHECKOUT), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        lab.spawn("pytest", argv, env=env, cwd=lab.folder).wait()
    return {
        case.get("name").removeprefix("test_"): "".join(part.text for part in case if part.tag != "skipped")
        for case in ET.parse(lab.folder / "report.xml").iter("testcase")
    }


@pytest.mark.parametrize("case", ["text", "json", "teardown", "never_awaited", "closed_lab", "log_of_up"])
def test_a_traceback_fails_the_test_that_caused_it(failures, case):
    assert "met an error that it did not expect" in failures[case]


@pytest.mark.parametrize("case", ["innocent", "expected"])
def test_it_fails_no_other(failures, case):
    assert failures[case] == ""


@pytest.mark.parametrize("case", ["skip", "skipif", "module"])
def test_a_skip_fails_in_ci(failures, case):
    assert "Nothing may be skipped in CI" in failures[case]
