"""Skills, and the agents that name them."""

from taskyard.core import limits, skills
from taskyard.core.errors import InvalidArgument
from taskyard.task_store.access.tables import AGENTS, SKILLS
from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.calls.catalog import Catalog
from taskyard.task_store.calls.handlers import rpc
from taskyard.task_store.db.transaction import Tx
from taskyard.v1 import skill_pb2 as pb
from taskyard.v1.agent_pb2 import Agent

# Skills have a rule of their own for names, which `prepare` applies.
CATALOG = Catalog(SKILLS, ("files",), lambda _, skill: skills.prepare(skill), is_name=lambda _: True)


def resolve_names(tx: Tx, agent: Agent) -> None:
    """Check that an agent's skills exist, and leave each one's own name in its list, once."""
    if len(agent.skills) > limits.SKILLS_PER_AGENT:
        raise InvalidArgument(f"skills: name at most {limits.SKILLS_PER_AGENT}.", "TOO_LARGE")
    found = [CATALOG.find(tx, agent.workspace_id, typed).name for typed in agent.skills]
    agent.skills[:] = list(dict.fromkeys(found))


def _agents_naming(tx: Tx, skill: pb.Skill) -> list[Agent]:
    agents = tx[AGENTS].by("name", workspace_id=skill.workspace_id)
    return [agent for agent in agents if skill.name in agent.skills]


@rpc
def create_skill(tx: Tx, caller: Caller, request: pb.CreateSkillRequest) -> pb.CreateSkillResponse:
    """Store a new skill."""
    return pb.CreateSkillResponse(skill=CATALOG.create(tx, caller.workspace_id, request.skill))


@rpc
def get_skill(tx: Tx, caller: Caller, request: pb.GetSkillRequest) -> pb.GetSkillResponse:
    """Give one skill."""
    skill = CATALOG.find(tx, caller.workspace_id, request.skill)
    return pb.GetSkillResponse(skill=skill, used_by=[f"agent {a.name}" for a in _agents_naming(tx, skill)])


@rpc
def list_skills(tx: Tx, caller: Caller, request: pb.ListSkillsRequest) -> pb.ListSkillsResponse:
    """Give a page of skills, oldest first."""
    found, token = CATALOG.page(tx, caller.workspace_id, request)
    return pb.ListSkillsResponse(skills=found, next_page_token=token)


@rpc
def update_skill(tx: Tx, caller: Caller, request: pb.UpdateSkillRequest) -> pb.UpdateSkillResponse:
    """Replace a skill's files."""
    skill = CATALOG.update(tx, caller.workspace_id, request.skill, request.update_mask)
    return pb.UpdateSkillResponse(skill=skill)


@rpc
def delete_skill(tx: Tx, caller: Caller, request: pb.DeleteSkillRequest) -> pb.DeleteSkillResponse:
    """Delete a skill. The agents that named it go on without it."""
    skill = CATALOG.find(tx, caller.workspace_id, request.skill)
    agents = _agents_naming(tx, skill)
    for agent in agents:
        agent.skills.remove(skill.name)
        tx[AGENTS].updated(agent, f"Its skill {skill.name} was deleted.")
    tx[SKILLS].delete(skill)
    tx.wake_dispatch()  # An agent without skills can use runtimes that it could not before.
    return pb.DeleteSkillResponse(used_by=[f"agent {agent.name}" for agent in agents])
