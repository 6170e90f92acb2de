"""handoff, collect and brief. What they print on stdout is for pasting into a chat."""

import sys

import click

from layered.app.chat import by_hand, pastes
from layered.app.views.narration import state_text
from layered.app.workspace import Entry, Workspace
from layered.cli.commands.documents import read_input
from layered.cli.commands.run import stopping_on_signals
from layered.cli.context import open_workspace, require_trust, show_what_waits, trust_option, warn
from layered.cli.terminal import asking
from layered.cli.terminal.display import say
from layered.contracts.models import Status
from layered.errors import InvalidError, NeedsGuardian
from layered.messages import _

_lane = click.option("--lane", default=1, type=click.IntRange(1, 9999), help="For a further chat.")


def _hand_out(ws: Workspace, lane: int, *, leads: bool, only_saved: bool = False) -> Entry:
    try:
        return by_hand.hand_out(ws, lane, leads=leads, only_saved=only_saved)
    except NeedsGuardian:
        show_what_waits(ws)
        raise


@click.command()
@click.option(
    "--inline", is_flag=True, help="Include the task and its inputs, for a chat without files."
)
@_lane
@trust_option
def handoff(inline: bool, lane: int) -> None:
    """Put the next task in the lane, and print the message for the executor.

    While a task is out, it prints that task's message again.

    \b
    Example:
      layered handoff --inline | pbcopy
    """
    ws = open_workspace()
    with by_hand.leading(ws, lane) as leads:
        entry = _hand_out(ws, lane, leads=leads)
        show_what_waits(ws)
        if entry.mode == "checks":
            advice = _("{id} is only checks, and needs no chat. Next: layered collect", id=entry.id)
            say(advice, err=True)
            return
        say(pastes.for_executor(ws, lane, entry, inline=inline).rstrip())
        waits = by_hand.new_result(ws, lane)
    after = _("A result is there already:") if waits else _("Paste that to the executor. Then:")
    advice = _("\n{id} is handed out. {after} layered collect", id=entry.id, after=after)
    say(advice, err=True, bold=True)


@click.command()
@click.argument("file", required=False, type=click.Path(allow_dash=True))
@click.option(
    "--status", type=click.Choice(asking.STATUSES), help="How it ended, if the text does not say."
)
@_lane
@trust_option
def collect(file: str | None, status: Status | None, lane: int) -> int:
    """Take the chat's result, run the checks, and print the message for the strategist.

    The result is task-result.md, a reply piped in, or FILE; with - you paste it and press Ctrl-D.
    After a failed check with attempts left, the message is for the executor instead.

    \b
    Example:
      pbpaste | layered collect
    """
    ws = open_workspace()
    require_trust(ws)
    name = file or (None if sys.stdin is None or sys.stdin.isatty() else "-")
    pasted = read_input(name)[0] if name else b""
    with by_hand.leading(ws, lane) as leads:
        entry = _hand_out(ws, lane, leads=leads, only_saved=True)
        report = by_hand.read_reply(
            ws, lane, pasted if pasted.strip() else None, asking.status, status, warn
        )
        with stopping_on_signals() as signals:
            judgement = by_hand.judge(ws, lane, report, lambda: bool(signals))
        show_what_waits(ws)
        if not judgement:
            if not signals and not ws.ledger.requests:
                raise InvalidError(_("{id} was taken back while its checks ran", id=entry.id))
            return 130 if signals else 3
        say(pastes.after_result(ws, lane, judgement).rstrip())
    if entry.status is None:
        advice = _("is still open. Paste that to the executor. Then: layered collect")
    else:
        state = state_text(entry.status, entry.grounds, entry.reason)
        advice = _("is {state}. Paste that to the strategist. Then: layered handoff", state=state)
    say(f"\n{entry.id} {advice}", err=True, bold=True)
    return 0 if entry.status == "done" else 1


@click.command()
def brief() -> None:
    """Print what a fresh strategist needs to carry on, in under 8,000 characters."""
    ws = open_workspace()
    say(pastes.brief(ws).rstrip())
