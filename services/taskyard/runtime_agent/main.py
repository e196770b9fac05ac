"""Starts the runtime-agent."""

from collections.abc import Sequence

import structlog

from taskyard.core.errors import FailedPrecondition
from taskyard.rpc.home import Profile
from taskyard.rpc.service import Lifecycle, run_service
from taskyard.runtime_agent.files import WorkFolders
from taskyard.runtime_agent.machine.data_folder import DataFolder
from taskyard.runtime_agent.machine.environment import Environment
from taskyard.runtime_agent.machine.machine import Machine
from taskyard.runtime_agent.sandbox import Confiner
from taskyard.runtime_agent.service.check import cannot_confine, print_check, shortcomings
from taskyard.runtime_agent.service.death_notice import Notice
from taskyard.runtime_agent.service.runtime import Runtime
from taskyard.runtime_agent.service.settings import Settings
from taskyard.runtime_agent.system.account import Account
from taskyard.runtime_agent.system.processes import guarded

log = structlog.get_logger()


def _claim_data_folder(settings: Settings, account: Account) -> DataFolder:
    data = DataFolder(settings.data_dir, account)
    data.prepare()
    data.claim()
    return data


async def serve(settings: Settings, lifecycle: Lifecycle) -> None:
    """Take the data folder, start the guard, and run until drained; or with `--check`, only report."""
    if settings.check:
        with guarded():
            return await print_check(settings)
    if settings.print_id:
        return print(_claim_data_folder(settings, Account.named(settings.run_as)).runtime_id)
    scheduler, token = settings.scheduler_and_token(Profile.load())
    account = Account.named(settings.run_as)
    data = _claim_data_folder(settings, account)
    environment = Environment(account, account.home(data.spare_home), settings.allow_secret)
    for shortcoming in shortcomings(account, environment):
        log.warning("some tasks will fail", reason=shortcoming)
    confiner = Confiner(settings.consent, account, environment.base, settings.private_files)
    if settings.require_sandbox:
        await confiner.prove()
        if confiner.remedy:
            raise FailedPrecondition(cannot_confine(confiner))
    notice = Notice(scheduler, token, data.runtime_id, data.instance_id, data.attempts)
    with guarded(await data.outlast_old_tools(), notice.as_command()) as guard:
        async with scheduler.aio_channel() as channel:
            work_folders = WorkFolders(
                data.files, data.runtime_id, channel, token, account.other, confiner, settings.ssh_dir
            )
            machine = Machine(
                scheduler,
                token,
                account,
                data,
                environment,
                guard,
                work_folders,
                confiner,
                settings.checkpoint_delay,
            )
            return await Runtime(settings, machine, lifecycle).run()


def main(argv: Sequence[str]) -> int:
    """Run the runtime-agent with these arguments, and return its exit code."""
    return run_service("runtime-agent", Settings, serve, argv)
