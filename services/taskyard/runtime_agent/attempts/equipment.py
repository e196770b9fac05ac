"""What a tool gets beside its prompt and its files."""

import asyncio
from collections.abc import Callable

from taskyard.core.errors import NotFound, TaskyardError
from taskyard.runtime_agent.files import FilesError
from taskyard.runtime_agent.machine.machine import Machine
from taskyard.runtime_agent.providers import Job
from taskyard.runtime_agent.providers.skills import with_skills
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
