"""`taskyard mcp`."""

import click

from taskyard.cli.invocation import Command, client


@click.command(cls=Command)
def mcp() -> None:
    """Serve MCP on standard input and output, with your rights."""
    dialled = client()
    # The MCP SDK takes over a second to load, and `taskyard --help` loads this module.
    from taskyard.cli.mcp.server import build

    build(dialled).run("stdio")
