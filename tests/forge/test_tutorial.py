"""The tutorial works as its page prints it."""

import os
import sys

from tests.forge.gitea import install
from tests.support.manual import ROOT

# The page's ports are fixed, and it listens on every address, so it gets a network of its own. Its user is
# not root, as whom Claude Code does not run, but keeps the right to set that network up.
OWN_NETWORK = ["unshare", "--net", "--map-user=65534", "--map-group=65534", "--keep-caps"]


def test_a_newcomer_gets_from_nothing_to_a_merged_pull_request(lab, tmp_path):
    gitea = os.environ.get("TASKYARD_TEST_GITEA") or install()
    argv = [*OWN_NETWORK, sys.executable, "-m", "tests.forge.tutorial", tmp_path, gitea]

    newcomer = lab.spawn("newcomer", argv, env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}, cwd=ROOT)

    assert newcomer.wait(timeout=300) == 0, newcomer.output + newcomer.log
