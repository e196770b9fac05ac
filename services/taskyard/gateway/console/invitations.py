"""What a page needs to invite a machine as a runtime."""

from dataclasses import dataclass

from starlette.requests import Request

from taskyard.rpc.joining import is_only_for_this_machine, join_line


@dataclass(frozen=True)
class Invitation:
    """`line` is the command to join, with `{code}` where the browser puts the code that it is given."""

    line: str
    is_only_for_this_machine: bool


def invitation(request: Request) -> Invitation:
    """How a machine joins the scheduler that this gateway calls."""
    settings = request.app.state.settings
    address = settings.public_server or settings.server
    # The braces would be quoted for the shell, so they are put in afterwards.
    line = join_line(address, "_code_", settings.endpoint(settings.server)).replace("_code_", "{code}")
    return Invitation(line, is_only_for_this_machine(address))
