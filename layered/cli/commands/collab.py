"""collab."""

import time
from pathlib import Path
from typing import Any

import click

from layered.app.panels.collab import Inquiry, inquire
from layered.app.panels.direct import calling
from layered.app.views import narration
from layered.cli.commands.run import stopping_on_signals
from layered.cli.context import (
    complete_agent,
    json_option,
    split_names,
    time_option,
    trust_option,
    warn,
)
from layered.cli.terminal import display, panel
from layered.contracts import vocabulary
from layered.contracts.models import ROLES
from layered.contracts.stops import Stopped
from layered.errors import LayeredError
from layered.messages import _


def _sessions(values: tuple[str, ...], agents: list[str]) -> dict[str, str]:
    found = {}
    for position, given in enumerate(split_names(values)):
        name, __, session_id = given.rpartition("=")
        name = name or (agents[position] if position < len(agents) else "")
        if name not in agents or not session_id[:1].isalnum():
            raise LayeredError(
                _("--resume {given} fits no agent", given=given),
                fix=_("write --resume {agents}=SESSION_ID", agents=agents[0]),
            )
        found[name] = session_id
    return found


def _show(event: dict[str, Any]) -> None:
    if event["type"] == "poll":
        display.say_markdown(event["message"], err=True)
    elif event.get("kind") in ("warning", "reasoning", "tool") and (
        text := narration.event_text(event)
    ):
        display.say(f"{event.get('agent', '')}{text}", err=True, dim=True)


@click.command()
@click.argument("question")
@click.option(
    "--agents",
    "--agent",
    "agents",
    metavar="A,B",
    multiple=True,
    shell_complete=complete_agent,
    help="Default: `panel` in the settings.",
)
@click.option("--role", type=click.Choice(ROLES), default="analyzer", show_default=True)
@click.option(
    "--serial", is_flag=True, help="One after another, each seeing the answers before it."
)
@time_option("--timeout", default="600", help="For each agent, its retry included. Default: 600 s.")
@click.option("--resume", metavar="AGENT=ID", multiple=True, help="Go on in an earlier session.")
@click.option(
    "--on-degraded",
    type=click.Choice(["ask", "accept", "fail"]),
    help="Default: the setting, or ask.",
)
@click.option(
    "--log", type=click.Path(dir_okay=False, path_type=Path), help="Add its events to this file."
)
@panel.diff_option
@panel.input_option
@json_option
@trust_option
def collab(question: str, as_json: bool, **given: Any) -> int:
    """Ask several agents at once, read-only, and merge what they find. It needs no workspace.

    Exits 0 if all answered or a degraded result was accepted, and 3 if nobody was there
    to accept it.

    \b
    Example:
      git diff | layered collab "Review this" --agents codex,gemini
    """
    names = split_names(given["agents"])
    direct = panel.open_direct_context(names, on_degraded=given["on_degraded"])
    settings = direct.settings
    if not (agents := names or settings.panel or list(settings.agents)):
        fix = _("add {flag} codex,gemini", flag="--agents")
        raise LayeredError(_("no agents are named"), fix=fix)
    inquiry = Inquiry(
        question,
        agents,
        settings.language or vocabulary.language_of(question),
        given["role"],
        panel.read_material(given["diff"], given["inputs"]),
        given["serial"],
        given["timeout"],
        _sessions(given["resume"], agents),
    )
    name = time.strftime("collab-%Y%m%d-%H%M%S")
    console = panel.TerminalConsole(_show, given["log"])
    with (
        stopping_on_signals() as signals,
        calling(name, direct, console, lambda: bool(signals)) as caller,
    ):
        try:
            board, choice = inquire(inquiry, direct, caller)
        except Stopped as stopped:
            raise (click.Abort() if signals else LayeredError(str(stopped))) from None
    if as_json:
        display.say_json(inquiry.to_json(board))
    elif board.survivors:
        display.say_markdown(inquiry.markdown(board, direct.templates))
    if board.lost and not settings.progress.progress_callback:
        warn(f"{board.state}: {board.reason(inquiry.language)}")
    code = 0 if choice == "use" else 1
    if choice is None and board.survivors:
        code = 3
        warn(_("Nobody was there to accept the degraded result; --on-degraded accept does so."))
    return 130 if signals else code
