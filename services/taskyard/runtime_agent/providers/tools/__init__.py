"""One module for each tool, with only what is particular to it."""

from taskyard.runtime_agent.providers.provider import Provider
from taskyard.runtime_agent.providers.tools.claude import Claude
from taskyard.runtime_agent.providers.tools.command import Command

_ALL = (Claude(), Command())

PROVIDERS: dict[str, Provider] = {provider.name: provider for provider in _ALL}
