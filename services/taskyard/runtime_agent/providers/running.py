"""Runs one attempt's tool, and falls back to a fresh session where the old one cannot go on."""

import asyncio
from dataclasses import replace
from typing import NoReturn

from taskyard.checkpoints.layouts import is_plain_name
from taskyard.core import prompts
from taskyard.core.limits import OUTPUT_BYTES
from taskyard.core.text import headline, shorten
from taskyard.rpc.concurrency import first_to_end
from taskyard.runtime_agent.providers.base import Answer, Failure, Host, Job, Result
from taskyard.runtime_agent.providers.child import CannotStart
from taskyard.runtime_agent.providers.output import Output, SessionRefused
from taskyard.runtime_agent.providers.provider import Provider
from taskyard.runtime_agent.providers.tools import PROVIDERS
from taskyard.v1 import log_pb2 as log
from taskyard.v1 import task_pb2 as task
from taskyard.v1.task_pb2 import TaskMessage

# A resumed run that fails with one of these causes may have been refused its session. With any other, a fresh
# session would fail in the same way, and the old one would be lost for nothing.
_MAY_BE_REFUSAL = (
    task.FAILURE_CAUSE_UNSPECIFIED,
    task.FAILURE_CAUSE_INVALID_REQUEST,
    task.FAILURE_CAUSE_CRASH,
    task.FAILURE_CAUSE_NO_RESULT,
)


class StoppedForMessage(Exception):
    """The tool takes no input during its turn, so it was stopped. Resume its session to give it a message."""


async def run(job: Job, host: Host) -> Result:
    """Run the job's tool to its end. Cancel the call to stop it."""
    provider = PROVIDERS[job.agent.provider]
    if job.agent.mcp_servers and not provider.takes_mcp_servers:
        await _notice(
            host, f"{provider.name} takes no MCP servers from Taskyard, so the agent's are left out."
        )
    try:
        result = await _resume_or_start(provider, job, host)
    except CannotStart as error:
        remedy = "" if job.agent.command else f" To install it, {provider.install}."
        result = Failure(task.FAILURE_CAUSE_MISSING_TOOL, f"{error}{remedy}")
    if isinstance(result, Answer):
        result = Answer(shorten(result.text, OUTPUT_BYTES))
        await host.log(log.LogEntry(kind=log.LOG_KIND_RESULT, text=result.text))
    else:
        await host.log(log.LogEntry(kind=log.LOG_KIND_RESULT, text=result.message, is_error=True))
    return result


async def _resume_or_start(provider: Provider, job: Job, host: Host) -> Result:
    out = Output(host, job.session_id)
    if job.session_id:
        try:
            return await _resume(provider, job, out)
        except SessionRefused as refusal:
            await _notice(
                host,
                f"Session {job.session_id} could not be resumed ({refusal}). "
                "Starting a fresh session with the whole prompt, in the same files.",
            )
    fresh = Output(host, "")
    fresh.spend(out.usage)
    return await _converse(provider, replace(job, session_id=""), fresh)


async def _resume(provider: Provider, job: Job, out: Output) -> Result:
    if provider.executable and not is_plain_name(job.session_id):
        raise SessionRefused("its ID is not one of this tool's")
    prompt = job.resume_prompt or job.prompt
    if provider.reads_prose:  # the conversation may have begun under another machine's paths
        prompt = f"Your working folder is {job.cwd}.\n\n{prompt}"
    result = await _converse(provider, replace(job, prompt=prompt), out)
    # Tools word a refusal in many ways, but all give it before they name the session.
    if isinstance(result, Failure) and not out.session_id and result.cause in _MAY_BE_REFUSAL:
        raise SessionRefused(headline(result.message, 200).rstrip("."))
    return result


async def _converse(provider: Provider, job: Job, out: Output) -> Result:
    if job.agent.instructions and not provider.takes_instructions:
        job = replace(job, prompt=f"{job.agent.instructions}\n\n{job.prompt}")
    carried = job.mailbox.for_prompt(fresh_session=not job.session_id)
    job = replace(job, prompt=prompts.with_messages(job.prompt, carried))
    try:
        result = await first_to_end(provider.converse(job, out), _watch_mailbox(provider, job, out, carried))
    finally:
        out.end_message()
        await out.flush()
    if isinstance(result, Answer):
        job.mailbox.mark_read(carried)
    return result


async def _watch_mailbox(provider: Provider, job: Job, out: Output, carried: list[TaskMessage]) -> NoReturn:
    """Note when the prompt's messages are read, and stop a tool that cannot take the next one itself."""
    # Until the model has replied, the session may lack the prompt, which a stop would then lose.
    await out.replied.wait()
    job.mailbox.mark_read(carried)
    await (asyncio.Event().wait() if provider.can_steer(job) else job.mailbox.take())
    raise StoppedForMessage


async def _notice(host: Host, text: str) -> None:
    await host.log(log.LogEntry(kind=log.LOG_KIND_NOTICE, text=text))
