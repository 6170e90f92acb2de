"""report, diff, clean and budget."""

import sys

import click

from layered.app import report, spending
from layered.cli.context import complete_task, json_option, open_workspace, workspace_option
from layered.cli.display import say, say_json, usage_text
from layered.contracts.units import spoken


@click.command("report")
@click.option(
    "--all", "everything", is_flag=True, help="Also what came before the current goal or budget."
)
@workspace_option
def print_report(everything: bool) -> None:
    """Print the morning's page in Markdown, and keep it as report.md in the workspace."""
    say(report.write_report(open_workspace(), everything=everything).rstrip())


@click.command()
@click.argument("task_id", metavar="ID", shell_complete=complete_task)
@workspace_option
def diff(task_id: str) -> None:
    """Show what a task changed."""
    ws = open_workspace()
    changes = report.diff(ws, ws.entry(task_id))
    if sys.stdout.isatty():
        say(changes.decode(errors="replace").rstrip() or "No change.")
    else:
        sys.stdout.buffer.write(changes)


@click.command()
@workspace_option
def clean() -> None:
    """Remove the branches and worktrees of tasks that have landed. Nothing else is touched."""
    say("\n".join(report.clean(open_workspace())) or "Nothing to remove.")


@click.command()
@click.option("--reset", is_flag=True, help="Start counting again.")
@json_option
@workspace_option
def budget(reset: bool, as_json: bool) -> None:
    """Show the caps, and what has been spent against them."""
    ws = open_workspace()
    if reset:
        spending.reset(ws)
    found = spending.current(ws)
    if as_json:
        say_json(found.to_json())
        return
    spent = found.spent
    say(f"caps: {found.caps_text}")
    used = usage_text(spent.calls, spent.usage)
    say(f"spent: {used}, {spent.tasks} tasks, {spoken(found.seconds)}")
    if spent.unpriced:
        say(f"{spent.unpriced} calls reported no cost, so `usd` does not count them")
    if found.stop:
        say(found.stop, fg="yellow")
