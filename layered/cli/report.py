"""report, diff, clean and budget."""

import sys
import time

import click
import msgspec

from layered.app import report
from layered.app.decide import require_guardian
from layered.cli.context import complete_task, json_option, open_workspace, workspace_option
from layered.cli.display import say, say_json, usage_text
from layered.contracts.units import spoken
from layered.state import budget as budgets
from layered.state.lines import Reset


@click.command("report")
@click.option(
    "--all", "everything", is_flag=True, help="Also what came before the current goal or budget."
)
@workspace_option
def print_report(everything: bool) -> None:
    """Print the morning's page in Markdown, and keep it as report.md in the workspace."""
    ws = open_workspace()
    text = report.report(ws, everything=everything)
    say(text.rstrip())
    old = (ws.disk.data("report.md") or b"").decode(errors="replace")
    if not old or old.startswith(("# Report, ", "# 运行报告, ")):  # Never over the user's own.
        ws.disk.write("report.md", text.encode())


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
        require_guardian("reset the budget")
        ws.record(Reset())
    ledger, now = ws.ledger, time.time()
    caps, spent = budgets.in_force(ledger, ws.settings), ledger.spent
    if as_json:
        counted = {
            "usd": spent.usage.cost_usd,
            "calls": spent.calls,
            "tasks": spent.tasks,
            "time": spent.seconds_at(now),
        }
        limits = {key: cap and float(cap) for key, cap in msgspec.structs.asdict(caps).items()}
        return say_json({"caps": limits, "spent": counted, "calls_without_cost": spent.unpriced})
    say(f"caps: {budgets.caps_text(caps)}")
    used = usage_text(spent.calls, spent.usage)
    say(f"spent: {used}, {spent.tasks} tasks, {spoken(spent.seconds_at(now))}")
    if spent.unpriced:
        say(f"{spent.unpriced} calls reported no cost, so `usd` does not count them")
    why = budgets.exhausted(ledger, ws.settings, now, new_task=True)
    return say(f"{why}: {budgets.HOW_TO_GO_ON}", fg="yellow") if why else None
