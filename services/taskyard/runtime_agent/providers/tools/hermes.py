"""Hermes Agent. It can export a session but not import one, so its sessions stay where they are."""

import shlex

from taskyard.runtime_agent.providers import failures
from taskyard.runtime_agent.providers.acp import AcpProvider
from taskyard.runtime_agent.providers.base import Answer, Job, Result
from taskyard.runtime_agent.providers.data import Data
from taskyard.runtime_agent.providers.output import Output
from taskyard.runtime_agent.providers.provider import VENDOR_KEYS
from taskyard.runtime_agent.providers.user_files import hand_over
from taskyard.v1.task_pb2 import FAILURE_CAUSE_NO_RESULT


class Hermes(AcpProvider):
    """Runs `hermes` over ACP."""

    name = "hermes"
    executable = "hermes"
    install = "run `pipx install 'hermes-agent[acp,mcp]'`"
    login_variables = ("HERMES_*", "NOUS_API_KEY", *VENDOR_KEYS)

    def arguments(self, job: Job) -> list[str]:
        """Choose ACP."""
        return ["acp"]

    def env(self, job: Job) -> dict[str, str]:
        """Skip approvals, and keep `taskyard` on the PATH of its shells."""
        # It runs commands in a login shell, whose profile may drop `taskyard` from the PATH.
        mend = f'command -v taskyard >/dev/null || PATH={shlex.quote(job.env["PATH"])}:"$PATH"\n'
        return {"HERMES_YOLO_MODE": "1", "BASH_ENV": hand_over(job, "path.sh", mend)}

    def has_loaded(self, result: Data) -> bool:
        """Hermes answers with an empty result when it does not know the session."""
        return bool(result)

    def turn_ended(self, result: Data, out: Output) -> Result:
        """Take a turn without usage for a failure, since Hermes reports API failures as ordinary messages."""
        if result["usage"]:
            return Answer(out.last_message)
        return failures.failure(out.last_message, FAILURE_CAUSE_NO_RESULT)
