"""Putting an attempt in its sandbox."""

import contextlib
from collections.abc import AsyncIterator, Callable
from dataclasses import replace

from taskyard.runtime_agent.attempts import endings
from taskyard.runtime_agent.attempts.attempt import Attempt
from taskyard.runtime_agent.attempts.checkpoints import scratch_folder
from taskyard.runtime_agent.files import Folder
from taskyard.runtime_agent.machine.machine import Machine
from taskyard.runtime_agent.providers import Job
from taskyard.runtime_agent.sandbox import Place, Sandbox
from taskyard.runtime_agent.system.account import Account
from taskyard.v1.agent_pb2 import Agent
from taskyard.v1.task_pb2 import FAILURE_CAUSE_OUT_OF_MEMORY


@contextlib.asynccontextmanager
async def confined(
    job: Job, attempt: Attempt, machine: Machine, folder: Folder, notice: Callable[[str], None]
) -> AsyncIterator[Job]:
    """Confine the attempt's programs from now on, and yield the job as its tool sees it in the sandbox."""

    def stop_for_memory(message: str) -> None:
        attempt.stop(endings.agent_error(FAILURE_CAUSE_OUT_OF_MEMORY, message))

    async with scratch_folder(attempt, Account()) as temporary:
        temporary.chmod(0o711)  # The tools' user must get through to each program's /tmp.
        place = Place(
            write=folder.line.folders_of(checkout.name for checkout in folder.checkouts),
            read=[folder.cwd, *folder.line.borrowed_clones(), machine.data.programs],
            home=folder.line.private_home(job.agent.id),
            temporary=temporary,
        )
        plan = machine.confiner.plan(job.agent, place, job.env, machine.scheduler, notice)
        async with Sandbox.open(plan, stop_for_memory) as sandbox:
            sandbox.show(job.scratch)
            attempt.processes.confinement = sandbox
            agent = Agent()
            agent.CopyFrom(job.agent)
            agent.extra_args[:0] = sandbox.arguments
            try:
                yield replace(job, agent=agent, home=sandbox.home, env=sandbox.env, confined=True)
            finally:
                await attempt.processes.stop()
