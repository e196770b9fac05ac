"""Puts the files that people have attached where the tool can read them.

They go into the job's scratch folder. That is outside the work folder, so no commit or checkpoint holds them,
and a sandbox shows it to the tool. Each attempt fetches them anew, on whichever runtime it runs.
"""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NoReturn

from taskyard.core import attachments, prompts
from taskyard.core.errors import NotFound, TaskyardError
from taskyard.runtime_agent.files import FilesError
from taskyard.runtime_agent.machine.machine import Machine
from taskyard.runtime_agent.providers import Job
from taskyard.runtime_agent.providers.user_files import create_owned
from taskyard.v1.attachment_pb2 import Attachment
from taskyard.v1.task_pb2 import FAILURE_CAUSE_SETUP, TaskMessage

Notice = Callable[[str], None]


async def add_attachments(job: Job, wanted: Iterable[Attachment], machine: Machine, notice: Notice) -> Job:
    """Fetch an assignment's attachments, and return the job whose prompts say where they are."""
    if not (fetched := await _fetch(job, wanted, machine, notice)):
        return job
    # A resumed session is told again, because each attempt has a scratch folder of its own.
    listing = prompts.attachment_paths(fetched, str(job.attachments))
    return replace(
        job,
        env={**job.env, "TASKYARD_ATTACHMENTS": str(job.attachments)},
        prompt=f"{job.prompt}\n\n{listing}",
        resume_prompt=job.resume_prompt and f"{job.resume_prompt}\n\n{listing}",
    )


async def deliver_messages(
    waiting: "asyncio.Queue[TaskMessage]", job: Job, machine: Machine, notice: Notice
) -> NoReturn:
    """Pass each message that comes with files to the job's mailbox, once those files are in place."""
    while True:
        message = await waiting.get()
        try:
            if fetched := await _fetch(job, message.attachments, machine, notice):
                message.text += f"\n\n{prompts.attachment_paths(fetched, str(job.attachments))}"
        except (FilesError, OSError) as error:
            # The run goes on, and the agent can tell the message's author what is missing.
            message.text += f"\n\nThe files of this message did not arrive. {error}"
        job.mailbox.add(message)


async def _fetch(
    job: Job, wanted: Iterable[Attachment], machine: Machine, notice: Notice
) -> list[Attachment]:
    """Write the files, and return those that still exist."""
    fetched = []
    for attachment in wanted:
        try:
            data = await machine.work_folders.store.attachment(attachment)
        except NotFound:
            notice(f"The attachment {attachment.name} has been deleted, so the agent works without it.")
        except TaskyardError as error:
            message = f"The attachment {attachment.name} could not be fetched. {error.message}"
            raise FilesError(message, FAILURE_CAUSE_SETUP) from error
        else:
            await asyncio.to_thread(_write, job, attachment, data)
            fetched.append(attachment)
    if fetched:
        notice(f"Attachments: {', '.join(each.name for each in fetched)}.")
    return fetched


def _write(job: Job, attachment: Attachment, data: bytes) -> None:
    with create_owned(job, job.attachments / attachments.relative_path(attachment)) as file:
        file.write(data)
