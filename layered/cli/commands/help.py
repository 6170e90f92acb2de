"""help."""

import click

from layered.messages import _


@click.command("help")
@click.argument("name", metavar="[COMMAND]", required=False)
@click.option("--all", "shows_all", is_flag=True, help="List every command.")
@click.pass_context
def show_help(ctx: click.Context, name: str | None, shows_all: bool) -> None:
    """Show the help of layered, or of one command."""
    root = ctx.find_root()
    root.meta["shows_all"] = shows_all
    if name and isinstance(root.command, click.Group):
        if not (command := root.command.get_command(root, name)):
            raise click.UsageError(_("there is no command {name}", name=name))
        root = click.Context(command, root, name)
    click.echo(root.get_help())
