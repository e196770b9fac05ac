"""The parts of an agent's settings that may hold a secret, which viewers and running agents do not see."""

from collections.abc import Iterator, MutableMapping, MutableSequence

from taskyard.core.errors import InvalidArgument
from taskyard.v1.agent_pb2 import Agent, McpServer

HIDDEN = "(hidden)"


def hide(agent: Agent) -> None:
    """Replace all but the names of variables, servers and programs with a placeholder."""
    agent.extra_args[:] = _hidden(agent.extra_args, shown=0)
    parts: list[Agent | McpServer] = [agent, *agent.mcp_servers]
    for part in parts:
        part.command[:] = _hidden(part.command, shown=1)
        part.env.update(dict.fromkeys(part.env, HIDDEN))
    for server in agent.mcp_servers:
        server.url = server.url and HIDDEN


def restore(agent: Agent, stored: Agent) -> None:
    """Put the stored values in place of placeholders, so that saving a viewer's copy destroys nothing."""
    _restore_words("extra_args", agent.extra_args, stored.extra_args, shown=0)
    _restore_words("command", agent.command, stored.command, shown=1)
    _restore_variables("env", agent.env, stored.env)
    stored_servers = {server.name: server for server in stored.mcp_servers}
    for server in agent.mcp_servers:
        before = stored_servers.get(server.name, McpServer())
        _restore_words("mcp_servers", server.command, before.command, shown=1)
        _restore_variables("mcp_servers", server.env, before.env)
        if server.url == HIDDEN:
            if not before.url:
                raise _unknown_value("mcp_servers")
            server.url = before.url


def named_values(agent: Agent) -> Iterator[tuple[str, str]]:
    """Each variable and argument with the name or option before it, by which logs tell what to mask."""
    parts: list[Agent | McpServer] = [agent, *agent.mcp_servers]
    for part in parts:
        yield from part.env.items()
    for words in (agent.extra_args, *(part.command for part in parts)):
        for word, following in zip(words, [*words[1:], ""], strict=False):
            option, equals, value = word.partition("=")
            if option.startswith("-"):
                yield option, value if equals else following


def _hidden(words: MutableSequence[str], shown: int) -> list[str]:
    return [*words[:shown], HIDDEN] if words[shown:] else list(words)


def _restore_words(field: str, words: MutableSequence[str], stored: MutableSequence[str], shown: int) -> None:
    if HIDDEN in words:
        if list(words) != _hidden(stored, shown):
            raise _unknown_value(field)
        words[:] = stored


def _restore_variables(
    field: str, values: MutableMapping[str, str], stored: MutableMapping[str, str]
) -> None:
    for name in [name for name, value in values.items() if value == HIDDEN]:
        if name not in stored:
            raise _unknown_value(field)
        values[name] = stored[name]


def _unknown_value(field: str) -> InvalidArgument:
    return InvalidArgument(
        f"{field}: {HIDDEN} stands for something that a viewer may not read; write the real value, "
        "or read the agent with a member's token.",
        "HIDDEN_VALUE",
    )
