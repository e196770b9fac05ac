"""What every real tool is given beside its prompt, in the sandbox. One run shows it all: starts are slow."""

import re
import subprocess

import pytest

from taskyard.v1 import task_pb2 as tasks
from taskyard.v1.comment_pb2 import ListCommentsRequest
from taskyard.v1.price_pb2 import CreatePriceRequest
from taskyard.v1.skill_pb2 import CreateSkillRequest
from tests.support.ordinary_user import OrdinaryUser
from tests.tools.model import Call, Say, Shell
from tests.tools.setups import SETUPS
from tests.tools.test_conformance import WITHOUT_MCP

DESCRIPTION = "Knows how sheds are painted here."
MAIN = f"---\nname: sheds\ndescription: {DESCRIPTION}\n---\nAlways paint them vermilion.\n"
# These have a tool of their own that loads a skill, and this is its argument. The others read the file.
# OpenCode's needs ripgrep, which it cannot download here.
LOADS_BY = {"claude": "skill", "copilot": "skill"}
# The others use their default model, so that only they can name it. OpenCode never does, and Gemini's
# default first asks another model to choose.
NAMED_MODELS = {"opencode": "stub/stub-model", "gemini": "gemini-2.5-pro"}


def load_the_skill(tool):
    """Do as a model would, with only what the request says of the skill."""
    if tool in LOADS_BY:
        return Call("skill", {LOADS_BY[tool]: "sheds"})
    return lambda request: Shell("cat " + re.search(r"[\w/.~-]+/sheds/SKILL\.md", request.body)[0])


def comment_once_offered(tool, model):
    """Some tools do not wait for their MCP servers to start, and some list a tool only by its name."""
    if tool == "openclaw":  # It lists no MCP tools. A model searches for them, and calls them through this.
        return Call("tool_call", {"id": "taskyard__comment", "args": {"text": "Half-way."}})

    def step(request):
        if "create_sub_issue" not in request.body and len(model.requests) < 30:
            model.steps.appendleft(step)
            return Shell(f"sleep 1; echo {len(model.requests)}")
        named = re.search(r"(mcp_+)?taskyard[_-]+comment", request.body)
        return Call(named[0] if named else "comment", {"text": "Half-way."})

    return step


@pytest.fixture(scope="session")
def user(tmp_path_factory):
    return OrdinaryUser(tmp_path_factory.mktemp("user"))


@pytest.mark.parametrize("tool", SETUPS)
def test_it_loads_a_skill_comments_over_mcp_and_has_a_cost(tool, make_rig, workspace, user, installed):
    rig, repository, client = make_rig(tool, workspace, user), workspace.repository(), workspace.client
    user.give(repository.path)
    if tool == "openclaw":  # It finishes installing itself at its first start, which must be its owner's.
        env = workspace.env | {"PATH": f"{installed}:{workspace.programs}"}
        subprocess.run([installed / tool, "--version"], env=env, check=True, capture_output=True)
    runtime = rig.runtime()
    skill = {"name": "sheds", "files": [{"path": "SKILL.md", "text": MAIN}]}
    client.skills.CreateSkill(CreateSkillRequest(skill=skill))
    price = {"name": "stub-model", "input_usd": 1, "output_usd": 1}
    client.prices.CreatePrice(CreatePriceRequest(price=price))
    rig.setup.model = NAMED_MODELS.get(tool, "")
    hosts = [rig.model.url.removeprefix("http://")]
    rig.create_agent(no_taskyard_mcp=False, skills=["sheds"], sandbox={"enabled": True, "allow_hosts": hosts})
    comments = [] if tool in WITHOUT_MCP else [comment_once_offered(tool, rig.model)]
    rig.model.plan(load_the_skill(tool), *comments, Say("Painted."))

    issue, task = rig.assign("Paint the shed", repositories=[{"url": str(repository)}])
    task = rig.ended(task)

    assert (task.status, task.output) == (tasks.TASK_STATUS_COMPLETED, "Painted.")
    first, *_, last = rig.model.requests
    assert DESCRIPTION in first.body
    assert "vermilion" not in first.body
    assert "vermilion" in last.body
    thread = client.comments.ListComments(ListCommentsRequest(issue=issue.id)).comments
    assert [each.body for each in thread].count("Half-way.") == len(comments), last.turns[-2:]
    assert not task.work.repositories[0].total_changes.files
    assert not list(runtime.home.rglob("sheds"))
    assert (task.usage.cost_usd > 0, task.usage.unpriced_tokens) == (True, 0)
    assert bool(task.usage.estimated_cost_usd) == (tool != "claude")
