"""Work goes only to runtimes that have named every capability that it needs."""

import pytest

from taskyard.core import capabilities, placement
from taskyard.v1.agent_pb2 import Agent
from taskyard.v1.repository_pb2 import Repository
from taskyard.v1.runtime_pb2 import Runtime


def machine(name, *named, **remedies):
    tools = [{"name": "claude", "state": "PROVIDER_STATE_READY"}]
    runtime = Runtime(name=name, providers=tools, capability_remedies=remedies)
    return placement.Machine(runtime, ["files", *named], connected=True, used_slots=0)


def place(machines, **settings):
    needed = capabilities.for_repositories([Repository(), Repository(**settings)])
    return placement.suitable(placement.Needs(Agent(provider="claude"), (), True, needed), machines)


@pytest.mark.parametrize(
    ("name", "value"),
    [("copy_files", [".env"]), ("hooks", True), ("sign", True), ("sparse", ["a"]), ("cache", ["b"])],
)
def test_a_setting_keeps_work_from_a_runtime_that_would_ignore_it(name, value):
    old, new = machine("old"), machine("new", name)
    assert place([old, new]) == [old, new]
    assert place([old, new], **{name: value}) == [new]
    assert place([old], **{name: value}).message.endswith("On old: Upgrade Taskyard.")


def test_the_wait_gives_the_remedy_of_the_runtime_that_comes_closest():
    machines = [machine("old"), machine("laptop", "hooks", sign="Set user.signingKey.")]
    wait = place(machines, hooks=True, sign=True)
    assert wait.message == "No suitable runtime can sign commits. On laptop: Set user.signingKey."
