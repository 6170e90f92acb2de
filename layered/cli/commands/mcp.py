"""mcp."""

import click

from layered.cli.context import named_workspace, workspace_option


@click.command()
@workspace_option
def mcp() -> None:
    """Serve layered's tools to an interactive agent, over stdio. `layered setup` registers it."""
    from layered.mcp.server import serve

    serve(named_workspace())
