"""`--check`: what a runtime with these settings would find, and what would stand in its way."""

import json
import shutil
import sys
from pathlib import Path

from google.protobuf.json_format import MessageToDict

from taskyard.core.errors import TaskyardError
from taskyard.runtime_agent.files.programs import missing_programs
from taskyard.runtime_agent.machine.data_folder import DataFolder
from taskyard.runtime_agent.machine.environment import Environment
from taskyard.runtime_agent.sandbox import Confiner
from taskyard.runtime_agent.service.settings import Settings
from taskyard.runtime_agent.system.account import Account
from taskyard.runtime_agent.system.storage import disk_fault


def shortcomings(account: Account, environment: Environment) -> list[str]:
    """What does not keep a runtime from starting, but will let some tasks down."""
    found = [
        f"{name} is allowed as a secret, but not set; set it in the runtime's environment."
        for name in environment.secrets.unset
    ]
    found += filter(None, [missing_programs(shutil.which)])
    if account.other and not account.can_run(Path(sys.executable)):
        found.append(
            f"{account.other.pw_name} may not run {sys.executable}, so tools cannot call `taskyard`; "
            "install Taskyard where every user can read it."
        )
    return found


def cannot_confine(confiner: Confiner) -> str:
    """Why a runtime with --require-sandbox does not start."""
    return f"This machine cannot make the sandbox that --require-sandbox asks for. {confiner.remedy}"


async def print_check(settings: Settings) -> None:
    """Print the tools and the problems as JSON."""
    account, home = Account(), Path.home()
    problems: list[str] = []
    try:
        account = Account.named(settings.run_as)
        data = DataFolder(settings.data_dir, account)
        data.prepare()
        home = account.home(data.spare_home)
        problems += filter(None, [disk_fault(data.path, settings.min_free_disk)])
    except TaskyardError as error:
        account = Account()
        problems.append(error.message)
    environment = Environment(account, home, settings.allow_secret)
    providers = [
        MessageToDict(info, always_print_fields_with_no_presence=True, preserving_proto_field_name=True)
        for info in await environment.detect_tools()
    ]
    problems += shortcomings(account, environment)
    confiner = Confiner(settings.consent, account, environment.base, settings.private_files)
    await confiner.prove()
    if confiner.remedy and settings.require_sandbox:
        problems.append(cannot_confine(confiner))
    sandbox = {"works": not confiner.remedy, "remedy": confiner.remedy}
    print(json.dumps({"providers": providers, "sandbox": sandbox, "problems": problems}, indent=2))
