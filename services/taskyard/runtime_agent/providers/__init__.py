"""The coding tools: how to find each, run it, read what it prints and move its sessions."""

from taskyard.runtime_agent.providers.base import Answer, Failure, Host, Job, Process, Result
from taskyard.runtime_agent.providers.detection import detect
from taskyard.runtime_agent.providers.mailbox import Mailbox
from taskyard.runtime_agent.providers.output import USAGE_COUNTERS
from taskyard.runtime_agent.providers.provider import Provider
from taskyard.runtime_agent.providers.running import StoppedForMessage, run
from taskyard.runtime_agent.providers.tools import PROVIDERS

__all__ = [
    "PROVIDERS",
    "USAGE_COUNTERS",
    "Answer",
    "Failure",
    "Host",
    "Job",
    "Mailbox",
    "Process",
    "Provider",
    "Result",
    "StoppedForMessage",
    "detect",
    "run",
]
