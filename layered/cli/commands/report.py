"""report and diff."""

import sys

import click

from layered.app.views import report
from layered.app.views.diff import diff as task_diff
from layered.app.views.diff import diff_of_all
from layered.app.views.goal_lookup import tasks_of_goal
from layered.cli.context import complete_task, goal_option, open_workspace
from layered.cli.terminal.display import say
from layered.messages import _


@click.command("report")
@click.option(
    "--all", "everything", is_flag=True, help="Also what came before the current goal or budget."
)
@goal_option
def print_report(everything: bool, goal: str | None) -> None:
    """Print the morning's page in Markdown, and keep it as report.md in the workspace."""
    say(report.write_report(open_workspace(), everything=everything, goal=goal).rstrip())


@click.command()
@click.argument("task_id", metavar="ID", required=False, shell_complete=complete_task)
@goal_option
@click.option("--attempt", type=click.IntRange(1), help="Only what this attempt changed.")
@click.option("--stat", is_flag=True, help="Only the files, and how much each changed.")
def diff(task_id: str | None, goal: str | None, attempt: int | None, stat: bool) -> None:
    """Show what a task changed, whatever has happened to those files since."""
    if bool(task_id) == bool(goal) or (goal and attempt):
        raise click.UsageError(_("give an ID, or --goal"))
    ws = open_workspace()
    if goal:
        changes = diff_of_all(ws, tasks_of_goal(ws, goal), stat=stat)
    else:
        changes = task_diff(ws, ws.entry(task_id or ""), attempt, stat=stat)
    if sys.stdout.isatty():
        say(changes.decode(errors="replace").rstrip() or _("No change."))
    else:
        sys.stdout.buffer.write(changes)
