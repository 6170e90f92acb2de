"""mcp and setup."""

import click

from layered.cli.context import named_workspace, optional_workspace, workspace_option
from layered.cli.display import say
from layered.messages import N_, _

_NEXT = {
    "claude": N_("Start claude here and approve the server. Try: /discuss a topic"),
    "codex": N_("Start codex here and trust the project. Try: $discuss a topic"),
    "gemini": N_("Start gemini here and trust the folder. Try: /discuss a topic"),
}


@click.command()
@workspace_option
def mcp() -> None:
    """Serve layered's tools to an interactive agent, over stdio. `layered setup` registers it."""
    from layered.mcp.server import serve

    serve(named_workspace())


@click.command()
@click.argument("agent", type=click.Choice(list(_NEXT)))
@workspace_option
def setup(agent: str) -> None:
    """Register the MCP server and install the skills for this project.

    \b
    Example:
      layered setup claude
    """
    from layered.app.install import install
    from layered.app.setup import project_top

    ws = optional_workspace()
    say("\n".join(install(agent, ws.project if ws else project_top())))
    say(_(_NEXT[agent]), err=True)
