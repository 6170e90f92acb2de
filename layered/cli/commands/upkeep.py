"""clean, restore and budget."""

import click

from layered.app.guardian import clean as cleaning
from layered.app.guardian import restore as restoring
from layered.app.guardian import spending
from layered.cli.context import (
    complete_task,
    json_option,
    named_workspace,
    open_workspace,
    time_option,
    warn,
)
from layered.cli.terminal.display import say, say_json, usage_text
from layered.contracts.units import spoken
from layered.messages import _


@click.command()
@time_option(
    "--older-than",
    default=f"{cleaning.KEPT_DAYS * 24}h",
    help=f"Drop the snapshots of tasks done this long ago. Default: {cleaning.KEPT_DAYS} days.",
)
def clean(older_than: float) -> None:
    """Remove idle worktrees, old snapshots, and the branches of tasks that have landed."""
    say("\n".join(cleaning.clean(open_workspace(), older_than)) or _("Nothing to remove."))


@click.command()
@click.argument("task_id", metavar="[ID]", required=False, shell_complete=complete_task)
def restore(task_id: str | None) -> None:
    """Bring back the uncommitted work that a task wiped, or a workspace that was deleted."""
    lines = list(restoring.restore(named_workspace(), task_id, warn))
    say("\n".join(lines) or _("Nothing to restore."))


@click.command()
@click.option("--reset", is_flag=True, help="Start counting again.")
@click.option("--usd", type=click.FloatRange(0, 1e9), help="A new cap on the reported cost.")
@click.option("--calls", type=click.IntRange(0, 10**9), help="A new cap on agent calls.")
@click.option("--tasks", type=click.IntRange(0, 10**9), help="A new cap on tasks.")
@time_option("--time", help="A new cap on working time.")
@json_option
def budget(reset: bool, as_json: bool, **caps: float | None) -> None:
    """Show the caps, and what has been spent against them.

    A new cap holds at once, also for a run that is under way, until --reset. A new goal
    keeps only those that are tighter than the settings.
    """
    found = spending.change(open_workspace(), caps, reset=reset)
    if as_json:
        say_json(found.to_json())
        return
    spent = found.spent
    say(_("caps: {caps_text}", caps_text=found.caps_text))
    used = usage_text(spent.calls, spent.usage)
    time = spoken(found.seconds)
    say(_("spent: {used}, {tasks} tasks, {seconds}", used=used, tasks=spent.tasks, seconds=time))
    if count := spent.unpriced:
        say(_("{unpriced} calls reported no cost, so `usd` does not count them", unpriced=count))
    if found.stop:
        say(found.stop, fg="yellow")
