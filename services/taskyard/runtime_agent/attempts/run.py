"""The course of one attempt: files, set-up, tool, commit, check, push and final checkpoint."""

import asyncio
import contextlib
import functools
import itertools
from collections.abc import AsyncIterator, Awaitable, Coroutine
from pathlib import Path
from typing import Any, TypeVar

from taskyard.core import limits
from taskyard.core.text import format_duration, headline, shorten
from taskyard.rpc import tracing
from taskyard.runtime_agent import providers
from taskyard.runtime_agent.attempts import attachments, endings, equipment, objections, turns
from taskyard.runtime_agent.attempts.attempt import Attempt
from taskyard.runtime_agent.attempts.checkpoints import Checkpoints, scratch_folder
from taskyard.runtime_agent.attempts.confinement import confined
from taskyard.runtime_agent.attempts.shell import run_shell
from taskyard.runtime_agent.attempts.tool_host import ToolHost
from taskyard.runtime_agent.files import DiskFault, FilesError, Folder, Setup, Supplies
from taskyard.runtime_agent.machine.machine import Machine
from taskyard.runtime_agent.reports.masking import Masker
from taskyard.runtime_agent.reports.transcript import Transcript
from taskyard.runtime_agent.sandbox import SandboxError, sharing
from taskyard.runtime_agent.system.process import GuardFailed, Interrupted
from taskyard.runtime_agent.system.storage import disk_fault
from taskyard.v1 import runtime_stream_pb2 as stream
from taskyard.v1 import task_pb2 as task
from taskyard.v1.work_pb2 import CheckResult

T = TypeVar("T")

_LAST_WORDS_SECONDS = 5  # how long to read what an ended program left in its pipes
_FULL_DISK_BYTES = limits.MIB


@contextlib.asynccontextmanager
async def _alongside(work: Coroutine[None, None, T]) -> AsyncIterator["asyncio.Task[T]"]:
    running = asyncio.create_task(work)  # noqa: TID251 (it is awaited below)
    try:
        yield running
    finally:
        running.cancel()
        await asyncio.gather(running, return_exceptions=True)


def _framed(before: str, prompt: str, after: str = "") -> str:
    return "\n\n".join(filter(None, [before.strip(), prompt, after.strip()]))


def _end_of(text: str, size: int) -> str:
    return text.encode()[-size:].decode(errors="ignore")


class Run:
    """Takes one attempt through its stages, and turns whatever happens into an outcome."""

    # These exist once the files are ready.
    _folder: Folder
    _supplies: Supplies
    _job: providers.Job
    _host: ToolHost

    def __init__(self, assignment: stream.Assignment, attempt: Attempt, machine: Machine) -> None:
        self.fault = ""  # what is wrong with the machine, if that ended the attempt
        self._assignment = assignment
        self._attempt = attempt
        self._machine = machine
        self._masker = Masker([machine.token, *machine.environment.to_mask(assignment)])
        self._transcript = Transcript(attempt.spool, self._masker)
        attempt.mailbox.on_progress = functools.partial(
            turns.report_progress, attempt.spool, self._transcript
        )
        self._resources = contextlib.AsyncExitStack()
        self._results = stream.Finished()  # the answer, usage and files, which go with any outcome
        self._tools_complaint = ""  # the tool's failure message, which is in the log already
        self._objection: objections.Objection | None = None  # while the agent has not answered it

    async def to_end(self) -> stream.Finished:
        """Do the work, and return the last report once every process is gone."""
        async with self._resources:
            self._resources.callback(self._transcript.flush)
            self._resources.enter_context(self._attempt.helpers.as_current())
            self._resources.enter_context(self._machine.work_folders.borrower(self._assignment).as_current())
            for group in (self._attempt.packers, self._attempt.helpers, self._attempt.processes):
                self._resources.push_async_callback(group.close)
            finished = await self._judge(self._work())
            if finished.message not in ("", self._tools_complaint):
                self._transcript.notice(finished.message, is_error=finished.outcome == stream.OUTCOME_FAILED)
        finished.MergeFrom(self._results)
        finished.message = shorten(self._masker.mask(finished.message), limits.FAILURE_MESSAGE_BYTES)
        finished.output = shorten(self._masker.mask(finished.output), limits.OUTPUT_BYTES)
        return finished

    async def _judge(self, work: Awaitable[stream.Finished]) -> stream.Finished:
        """Return the outcome of `work`, or the one that its error calls for."""
        try:
            finished = await work
        except Interrupted:
            return self._attempt.verdict.result()
        except FilesError as error:
            finished = endings.agent_error(error.cause, str(error))
        except SandboxError as error:
            finished = endings.agent_error(task.FAILURE_CAUSE_SANDBOX, str(error))
        except DiskFault as error:
            self.fault = str(error)
            return endings.released(self.fault)
        except (OSError, GuardFailed) as error:
            finished = endings.lost(f"The runtime could not carry on: {error}.")
        if finished.outcome == stream.OUTCOME_FAILED:  # If the disk is full, the task is not to blame.
            self.fault = await asyncio.to_thread(disk_fault, self._machine.data.path, _FULL_DISK_BYTES)
        return endings.released(self.fault) if self.fault else finished

    async def _work(self) -> stream.Finished:
        await self._attempt.journal.begin()
        self._announce()
        async with sharing():
            await self._unless_stopped(self._open_files())
        with_skills = equipment.add_skills(self._job, self._machine, self._transcript.notice)
        self._job = await self._unless_stopped(with_skills)
        attempt, machine, folder = self._attempt, self._machine, self._folder
        wanted, notice = self._assignment.attachments, self._transcript.notice
        self._job = await self._unless_stopped(
            attachments.add_attachments(self._job, wanted, machine, notice)
        )
        if machine.confiner.applies_to(self._assignment.agent):
            in_sandbox = confined(self._job, attempt, machine, folder, notice)
            self._job = await self._resources.enter_async_context(in_sandbox)
        self._job = equipment.add_own_server(self._job, self._assignment, machine)
        self._host = ToolHost(attempt, self._job, attempt.processes, self._transcript, self._masker)
        checkpoints = Checkpoints(attempt, machine, folder, self._job, self._host, self._masker)
        deliveries = attachments.deliver_messages(attempt.messages_with_files, self._job, machine, notice)
        async with _alongside(self._watch_for_stall()), _alongside(deliveries):
            finished = await self._judge(self._produce(checkpoints))
        if attempt.verdict.done() and attempt.verdict.result().failure_cause:
            finished = attempt.verdict.result()  # Programs killed for their memory seem to have crashed.
        await self._attempt.processes.stop()
        await self._keep_unfinished_work(finished)
        if self._host.session:
            self._results.session.CopyFrom(self._host.session)
        if work := await checkpoints.pack_final():
            self._results.work.CopyFrom(work)
        return finished

    def _announce(self) -> None:
        for notice in self._assignment.notices:
            self._transcript.notice(notice)
        for name in self._assignment.agent.secrets:
            if why := self._machine.environment.secrets.why_withheld(name, self._assignment):
                self._transcript.notice(why, is_error=True)

    @tracing.stage("files")
    async def _open_files(self) -> None:
        assignment, machine = self._assignment, self._machine
        folder = self._folder = await machine.work_folders.open(assignment)
        self._resources.callback(folder.close)
        for notice in folder.notices:
            self._transcript.notice(notice)
        self._supplies = machine.work_folders.supplies(folder)
        self._masker.add(await self._supplies.provide(machine.data.copy_files))
        env = machine.environment.of(assignment, machine.scheduler, machine.data.programs)
        scratch = await self._resources.enter_async_context(scratch_folder(self._attempt, machine.account))
        self._job = providers.Job(
            agent=assignment.agent,
            cwd=folder.cwd,
            home=machine.environment.home,
            env={**folder.environment, **env},
            scratch=scratch,
            prompt=_framed(folder.briefing, assignment.prompt, await folder.progress()),
            mailbox=self._attempt.mailbox,
            session_id=assignment.session_id,
            resume_prompt=assignment.resume_prompt and _framed(folder.briefing, assignment.resume_prompt),
        )

    async def _produce(self, checkpoints: Checkpoints) -> stream.Finished:
        # A task that only merges imports it too, because the line's next task here restores nothing.
        await self._unless_stopped(checkpoints.import_session())
        if self._folder.needs_tool:
            await self._set_up()
            if failed := await self._work_until_accepted(checkpoints):
                return failed
        else:
            self._host.report_start()
            if self._assignment.check:
                await self._set_up()
            await self._folder.commit()
        await self._supplies.sign()
        commit = await self._folder.commit_id()
        if self._assignment.check and (failure := await self._check(commit, checkpoints)):
            return endings.failed(task.FAILURE_REASON_CHECK_FAILED, failure)
        await self._publish()
        return stream.Finished(outcome=stream.OUTCOME_COMPLETED)

    async def _work_until_accepted(self, checkpoints: Checkpoints) -> stream.Finished | None:
        """Run the tool and commit its work until nothing objects to it. Returns the failure, if any."""
        job = self._job
        for fixes in itertools.count():
            result = await self._run_tool(job, checkpoints)
            if isinstance(result, providers.Failure):
                self._tools_complaint = result.message
                if result.quota_reset_time:
                    self._results.quota_reset_time.FromDatetime(result.quota_reset_time)
                return endings.agent_error(result.cause, result.message)
            self._results.output = _framed(self._results.output, result.text)
            await self._folder.commit(self._masker.mask(self._results.output))
            objection = self._objection = await self._find_objection()
            if not objection:
                break
            if fixes == objections.MOST_FIXES:
                message = f"{objection.summary} {_end_of(objection.output.strip(), limits.KIB)}".strip()
                return endings.agent_error(objection.cause, message)
            self._transcript.notice(f"{objection.summary} It goes back to the agent.")
            job = objection.sent_back(self._job, self._host.session.session_id if self._host.session else "")
        return None

    async def _find_objection(self) -> objections.Objection | None:
        """Why the committed work cannot be accepted yet, if there is a reason."""
        commits, notices = await self._supplies.hooked_commits()
        for notice in notices:
            self._transcript.notice(notice)
        for commit in commits:
            self._transcript.notice(f"Running the commit hooks of {commit.repository}.")
            code, output = await self._shell(commit.command, commit.cwd)
            if code:
                return objections.refused_by_hook(
                    commit.repository, _end_of(output, limits.CHECK_OUTPUT_BYTES)
                )
        if commits:
            await self._folder.revert()
            await self._folder.commit()  # This adds nothing, but takes out a copied file that a hook staged.
        granted = self._machine.environment.secrets.granted(self._assignment)
        for repository, names in (await self._supplies.leaked_secrets(granted)).items():
            return objections.holds_secrets(repository, names)
        return None

    async def _set_up(self) -> None:
        for setup in list(self._folder.setups):
            if cache := self._supplies.cache_for(setup, self._transcript.notice):
                await cache.fill(functools.partial(self._run_setup, setup))
            else:
                await self._run_setup(setup)
            self._folder.set_up(setup)

    @tracing.stage("set-up")
    async def _run_setup(self, setup: Setup) -> None:
        self._transcript.notice(f"Setting up {setup.repository}: {setup.command}")
        code, output = await self._shell(setup.command, setup.cwd)
        if code:
            ending = _end_of(output.strip(), limits.KIB)
            raise FilesError(
                f"The set-up command of {setup.repository} exited with {code}. {ending}".strip(),
                task.FAILURE_CAUSE_SETUP,
            )

    @tracing.stage("tool")
    async def _run_tool(self, job: providers.Job, checkpoints: Checkpoints) -> providers.Result:
        on_request = self._attempt.checkpoint_requests.serve(checkpoints.take)
        async with _alongside(checkpoints.take_regularly()), _alongside(on_request):
            try:
                conversation = turns.converse(job, self._host, checkpoints)
                return await self._unless_stopped(conversation, has_programs=True)
            finally:
                self._results.usage.CopyFrom(self._host.total_usage())

    @tracing.stage("check")
    async def _check(self, commit: str, checkpoints: Checkpoints) -> str:
        """Why the check failed; empty if it passed."""
        command = self._assignment.check
        self._transcript.notice(f"Running the check: {command}")
        # What the check writes is no part of the work, so whoever asks meanwhile gets the files from before.
        await checkpoints.take(upload=False)
        upload = functools.partial(checkpoints.take, pack=False)
        try:
            async with _alongside(self._attempt.checkpoint_requests.serve(upload)):
                code, output = await self._shell(command, self._folder.cwd)
        finally:
            await self._folder.revert()
        output = _end_of(output, limits.CHECK_OUTPUT_BYTES)
        self._results.check.CopyFrom(CheckResult(passed=not code, commit=commit, output=output))
        return f"The check `{headline(command)}` exited with {code}." if code else ""

    async def _shell(self, command: str, cwd: Path) -> tuple[int, str]:
        running = run_shell(command, cwd, self._attempt, self._job, self._host)
        code, output = await self._unless_stopped(running, has_programs=True)
        return code, self._masker.mask(output)

    @tracing.stage("publish")
    async def _publish(self) -> None:
        publishing = self._folder.publish(completed=True, answer=self._masker.mask(self._results.output))
        # Work that is done counts even after a stop, unless finishing it would reach the outside world.
        pushes = any(each.push or each.pull_request for each in self._assignment.files.repositories)
        for notice in await (self._unless_stopped(publishing) if pushes else publishing):
            self._transcript.notice(notice)

    async def _keep_unfinished_work(self, finished: stream.Finished) -> None:
        """Put the work on the branch for people to see, unless another attempt is to go on from it."""
        if self._objection:
            return  # The work stays uncommitted, or a follow-up would carry it past what objected to it.
        lost = finished.outcome == stream.OUTCOME_STOPPED and self._attempt.lease.lapsed
        if finished.outcome in (stream.OUTCOME_FAILED, stream.OUTCOME_STOPPED) and not lost:
            with contextlib.suppress(FilesError, DiskFault, OSError, Interrupted):
                await self._folder.commit()
                await self._supplies.sign()
                for notice in await self._folder.publish(completed=False):
                    self._transcript.notice(notice)

    async def _watch_for_stall(self) -> None:
        limit = self._assignment.stall_timeout.ToTimedelta()
        if not limit:
            return
        while (left := limit.total_seconds() - self._host.idle_seconds) > 0:
            await asyncio.sleep(max(left, 0.1))
        action = f" Its last action was: {self._host.last_action}" if self._host.last_action else ""
        message = f"The tool showed no activity for {format_duration(limit)}.{action}"
        self._attempt.stop(endings.failed(task.FAILURE_REASON_TIMEOUT, message))

    async def _unless_stopped(self, work: Coroutine[None, None, T], has_programs: bool = False) -> T:
        """Raise Interrupted if the attempt is stopped, unless the programs of `work` had ended by then."""
        verdict, processes = self._attempt.verdict, self._attempt.processes
        if verdict.done():
            work.close()
            raise Interrupted
        async with _alongside(work) as running:
            either: list[asyncio.Future[Any]] = [running, verdict]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if not running.done() and has_programs:
                await processes.stop()
                await asyncio.wait([running], timeout=_LAST_WORDS_SECONDS)
            if not running.done() or processes.interrupted:
                raise Interrupted
            return running.result()
