"""What can be checked of the Dockerfiles without building them."""

import re

from tests.support.manual import ROOT

RUNTIME = (ROOT / "deploy/docker/runtime.Dockerfile").read_text()


def test_the_runtime_image_has_the_tools_and_the_node_that_are_tested():
    [installer] = re.findall(r"^COPY (\S+) /install$", RUNTIME, re.M)
    [node] = re.findall(r"^ARG BASE=node:([\d.]+)", RUNTIME, re.M)

    assert installer == "tests/tools/install"
    assert f"!{installer}" in (ROOT / ".dockerignore").read_text().splitlines()
    assert f"nodejs={node}" in (ROOT / installer).read_text()
