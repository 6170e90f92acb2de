"""discuss, which is also the command `mad`."""

import sys
from pathlib import Path
from typing import Any

import click

from layered.app.panels import discussions, participants
from layered.app.panels.direct import need_no_settings
from layered.app.panels.discussions import Forum, turn_prompt
from layered.cli.context import (
    is_attended,
    json_option,
    optional_workspace,
    split_names,
    time_option,
    trust_option,
    warn,
    workspace_option,
)
from layered.cli.main import Reporting
from layered.cli.participants import COMMANDS
from layered.cli.terminal import discuss_live, panel
from layered.cli.terminal.discuss_live import is_mad, message_text, open_discussions, say_status
from layered.cli.terminal.display import say, say_json, say_list, say_markdown
from layered.contracts.discussion import Context
from layered.contracts.markdown.text import shorten
from layered.contracts.words import word
from layered.messages import _

_forum = click.argument("forum", metavar="ID", type=lambda name: open_discussions().find(name))


@click.group(cls=Reporting, commands=COMMANDS)
@click.option("--mad", "as_mad", is_flag=True, hidden=True)
@trust_option
@workspace_option
def discuss(as_mad: bool) -> None:
    """Have several agents, or people, discuss a topic until they reach a decision.

    \b
    Example:
      mad new "PostgreSQL or SQLite?" -p claude,codex --run
    """


def _runnable(names: list[str]) -> list[str]:
    """The participants that are agents. The others are people, or chat windows."""
    ws = optional_workspace()
    return [
        name for name in names if need_no_settings([name]) or (ws and name in ws.settings.agents)
    ]


@discuss.command()
@click.argument("topic")
@click.option(
    "-p",
    "--participants",
    "people",
    metavar="A,B",
    multiple=True,
    help="Default: the workspace's panel, or claude,codex.",
)
@click.option(
    "-w", "--watch/--no-watch", default=None, help="Stay at a prompt. Default: on a terminal."
)
@click.option("--run", is_flag=True, help="Drive the agents here, until there is a decision.")
@click.option("--max-rounds", type=click.IntRange(1), help="Default: 5.")
@time_option("--timeout", default="600", help="For each answer. Default: 600 s.")
@panel.diff_option
@panel.input_option
@json_option
@trust_option
def new(topic: str, run: bool, watch: bool | None, as_json: bool, **given: Any) -> int:
    """Start a discussion, and print its ID.

    With --run it exits 0 on a decision, and 3 if there was no consensus and nobody to choose.
    """
    ws = optional_workspace()
    found = open_discussions()
    panel_names = (ws.settings.panel or list(ws.settings.agents)) if ws else []
    names = split_names(given["people"]) or panel_names or ["claude", "codex"]
    unserved = [name for name in names if name not in participants.served(found.folders[0])]
    agents = _runnable(unserved)
    material = panel.read_material(
        given["diff"], given["inputs"], pipe=run and not watch, may_be_empty=True
    )
    if not run and unserved:
        warn(_("Nobody serves {names}.", names=", ".join(unserved)))
        run = (
            bool(agents)
            and is_attended()
            and click.confirm(_("Run {names} here?", names=", ".join(agents)), True, err=True)
        )
        watch = is_attended() if watch is None else watch
    driven = agents if run else []
    direct = panel.open_direct_context(driven) if driven else None
    rounds = given["max_rounds"] or (ws.settings.max_rounds if ws else 5)
    folder = ws.project if ws and not is_mad() else Path.cwd()
    context = Context(str(folder), "", rounds, given["timeout"], material)
    forum = found.start(topic, names, context, ws.settings if ws else None)
    if not as_json:
        say(forum.log.id)
    for name in unserved:
        if name not in driven:
            say(_how_to_answer(forum, name, is_agent=name in agents), err=True)
    if watch or (watch is None and not run and is_attended()):
        discuss_live.prompt(forum, direct, driven)
    elif run:
        return discuss_live.run(forum, direct, driven, as_json=as_json)
    elif as_json:
        say_json(discussions.facts(forum))
    return 0


def _how_to_answer(forum: Forum, name: str, *, is_agent: bool) -> str:
    values = {"program": discuss_live.program(), "name": name, "id": forum.log.id}
    how = _("`{program} start {name}`, `{program} run {id}`, or ", **values) if is_agent else ""
    return _('For {name}: {how}`{program} respond {id} -f {name} "…"`', how=how, **values)


@discuss.command("run")
@_forum
@json_option
@trust_option
def run_existing(forum: Forum, as_json: bool) -> int:
    """Drive the agents of an open discussion here, for example after a follow-up."""
    agents = _runnable(forum.standing().participants)
    direct = panel.open_direct_context(agents) if agents else None
    return discuss_live.run(forum, direct, agents, as_json=as_json)


@discuss.command()
@_forum
@json_option
def status(forum: Forum, as_json: bool) -> None:
    """Show where a discussion stands, and who has yet to speak."""
    say_status(forum, as_json=as_json)


@discuss.command()
@_forum
@json_option
def analyze(forum: Forum, as_json: bool) -> None:
    """Show the positions, the first round's tally, and whether there is consensus."""
    say_status(forum, as_json=as_json, analysis=True)


@discuss.command()
@_forum
@json_option
def history(forum: Forum, as_json: bool) -> None:
    """Show every message."""
    messages = forum.log.read()
    say_list(messages, "\n".join(filter(None, map(message_text, messages))), as_json=as_json)


@discuss.command()
@_forum
def summary(forum: Forum) -> None:
    """Show the result: decision, reasons, dissent and the first round's tally."""
    say_markdown(forum.summary())


@discuss.command("list")
@json_option
def list_all(as_json: bool) -> None:
    """List the discussions, ended ones included."""
    rows = [discussions.facts(forum) for forum in open_discussions().all()]
    lines = [
        _(
            "{id}  {state:<9}  round {round}  {topic}",
            id=row["id"],
            state=word(row["state"]),
            round=row["round"],
            topic=shorten(row["topic"], 80),
        )
        for row in rows
    ]
    say_list(rows, "\n".join(lines), _("No discussions."), as_json=as_json)


@discuss.command()
@_forum
@click.argument("text", nargs=-1, required=True)
@click.option("--to", "target", metavar="NAME", help="Only this participant answers.")
def ask(forum: Forum, text: tuple[str, ...], target: str | None) -> None:
    """Put a follow-up, which opens another round."""
    note = discussions.follow_up(optional_workspace(), forum, " ".join(text), target)
    say_status(forum)
    if note:
        warn(note)


@discuss.command()
@_forum
@click.argument("text", nargs=-1, required=True)
@click.option("-f", "--from", "sender", required=True, metavar="NAME")
@click.option("-o", "--opinion", help="agree, disagree, neutral or alternative.")
@click.option("-c", "--confidence", type=float, help="From 0 to 1.")
@click.option("--position", help="Your answer in one line.")
def respond(forum: Forum, text: tuple[str, ...], sender: str, **stated: Any) -> None:
    """Answer for a participant. TEXT may have the lines Position:, Opinion: and Confidence:.

    With - it is read from stdin; `prompt` prints what to ask a chat window.
    """
    said = sys.stdin.read() if text == ("-",) else " ".join(text)
    taken = forum.respond(sender, said, **stated)
    note = _(
        "Recorded for {name}: {opinion}, {confidence}. To correct that, respond again with "
        "--opinion and --confidence while the round is open.",
        name=sender,
        opinion=word(taken.opinion or ""),
        confidence=taken.confidence,
    )
    say(note, err=True)
    say_status(forum)


@discuss.command("prompt")
@_forum
@click.option("-f", "--for", "reader", required=True, metavar="NAME")
def show_prompt(forum: Forum, reader: str) -> None:
    """Print this round's question for a participant, to paste into a chat window."""
    say(turn_prompt(forum, forum.standing(), reader))


@discuss.command()
@click.argument("name", metavar="ID|all")
@click.option("-d", "--decision", help="Default: the consensus, if there is one.")
def end(name: str, decision: str | None) -> None:
    """End a discussion, or all that are open, and archive it."""
    found = open_discussions()
    forums = (
        [f for f in found.all() if f.log.folder == found.folders[0] and not f.standing().end]
        if name == "all"
        else [found.find(name)]
    )
    for forum in forums:
        facts = discussions.facts(forum, forum.end(decision))
        basis = word("consensus") if facts["consensus"] else _("no consensus")
        say(f"{facts['id']}: {facts['decision']} ({basis})")


@discuss.command()
@_forum
def watch(forum: Forum) -> None:
    """Follow a discussion until it ends. On a terminal, with the prompt of `new`."""
    discuss_live.prompt(forum, None, [], listens=is_attended())
