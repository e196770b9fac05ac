"""Puts an agent's skills where its tool can load them.

They go into the job's scratch folder, which is in neither the work folder nor the HOME, and which a sandbox
shows to the tool. A provider that `takes_skills` names that place to its tool. Any other tool is told
in its prompt.
"""

import os
from collections.abc import Sequence
from dataclasses import replace

from taskyard.core import skills
from taskyard.runtime_agent.providers.base import Job
from taskyard.runtime_agent.providers.tools import PROVIDERS
from taskyard.runtime_agent.providers.user_files import create_owned
from taskyard.v1.skill_pb2 import Skill

_INTRODUCTION = (
    "You have the skills below. When one fits your work, read its file first and follow it. "
    "Paths in a skill start from that file's folder."
)


def with_skills(job: Job, given: Sequence[Skill]) -> Job:
    """Write the skills' files, and return the job that leads its tool to them."""
    if not given:
        return job
    provider = PROVIDERS[job.agent.provider]
    top = job.scratch / provider.skills_folder
    for skill in given:
        skills.prepare(skill)  # The runtime may be root, so it does not rely on the store's check of paths.
        for file in skill.files:
            with create_owned(job, top / skill.name / file.path) as written:
                written.write(skills.content(file))
                os.fchmod(written.fileno(), 0o700 if file.executable else 0o600)
    job = replace(job, skills=str(top), env={**job.env, "TASKYARD_SKILLS": str(top)})
    if provider.takes_skills or not provider.reads_prose:
        return job
    lines = [
        f"- {skill.name} ({top / skill.name / skills.MAIN_FILE}): {' '.join(skill.description.split())}"
        for skill in given
    ]
    # A resumed session is told again, because each attempt has a scratch folder of its own.
    pointer = "\n".join([_INTRODUCTION, *lines, "", ""])
    return replace(
        job, prompt=pointer + job.prompt, resume_prompt=job.resume_prompt and pointer + job.resume_prompt
    )
