"""Hermes Agent. It can export a session but not import one, so its sessions stay where they are."""

from collections.abc import Mapping
from typing import ClassVar

from taskyard.runtime_agent.providers import failures
from taskyard.runtime_agent.providers.acp import AcpProvider
from taskyard.runtime_agent.providers.base import Answer, Job, Result
from taskyard.runtime_agent.providers.data import Data
from taskyard.runtime_agent.providers.output import Output
from taskyard.runtime_agent.providers.provider import VENDOR_KEYS
from taskyard.v1.task_pb2 import FAILURE_CAUSE_NO_RESULT


class Hermes(AcpProvider):
    name = "hermes"
    executable = "hermes"
    install = "run `pipx install 'hermes-agent[acp,mcp]'`"
    login_variables = ("HERMES_*", "NOUS_API_KEY", *VENDOR_KEYS)
    env: ClassVar[Mapping[str, str]] = {"HERMES_YOLO_MODE": "1"}

    def arguments(self, job: Job) -> list[str]:
        return ["acp"]

    def has_loaded(self, result: Data) -> bool:
        return bool(result)

    def turn_ended(self, result: Data, out: Output) -> Result:
        # It tells of an API failure in an ordinary message. Only the missing usage gives that away.
        if result["usage"]:
            return Answer(out.last_message)
        return failures.failure(out.last_message, FAILURE_CAUSE_NO_RESULT)
