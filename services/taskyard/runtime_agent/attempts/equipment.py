"""What a tool gets beside its prompt and its files."""

import asyncio
from collections.abc import Callable

from taskyard.core.errors import NotFound, TaskyardError
from taskyard.runtime_agent.files import FilesError
from taskyard.runtime_agent.machine.machine import Machine
from taskyard.runtime_agent.providers import Job
from taskyard.runtime_agent.providers.own_server import with_own_server
from taskyard.runtime_agent.providers.skills import with_skills
from taskyard.v1.runtime_stream_pb2 import Assignment
from taskyard.v1.task_pb2 import FAILURE_CAUSE_SETUP


async def add_skills(job: Job, machine: Machine, notice: Callable[[str], None]) -> Job:
    """Fetch the agent's skills, and return the job with them in place."""
    found = []
    for name in job.agent.skills:
        try:
            found.append(await machine.work_folders.store.skill(name))
        except NotFound:
            notice(f"The skill {name} has just been deleted, so the agent works without it.")
        except TaskyardError as error:
            message = f"The skill {name} could not be fetched. {error.message}"
            raise FilesError(message, FAILURE_CAUSE_SETUP) from error
    if not found:
        return job
    notice(f"Skills: {', '.join(skill.name for skill in found)}.")
    return await asyncio.to_thread(with_skills, job, found)


def add_own_server(job: Job, assignment: Assignment, machine: Machine) -> Job:
    """Add Taskyard's MCP server if the task has a thread. A sandboxed job must be confined by now."""
    has_thread = assignment.issue_id or assignment.chat_id
    return with_own_server(job, machine.data.programs / "taskyard") if has_thread else job
