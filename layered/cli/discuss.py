"""discuss, which is also the command `mad`."""

import sys
from pathlib import Path
from typing import Any

import click
import msgspec

from layered.app.panels import discussions, participants
from layered.app.panels.direct import need_no_settings
from layered.app.panels.discussions import turn_prompt
from layered.cli.context import (
    duration,
    is_attended,
    json_option,
    optional_workspace,
    split_names,
    trust_option,
    workspace_option,
)
from layered.cli.main import Reporting, use_utf8
from layered.cli.participants import COMMANDS
from layered.cli.terminal import discuss_live, panel
from layered.cli.terminal.discuss_live import is_mad, message_text, open_discussions, status_text
from layered.cli.terminal.display import say, say_json, say_markdown
from layered.contracts.discussion import Context
from layered.contracts.markdown.text import shorten
from layered.contracts.words import word
from layered.messages import _

_id = click.argument("name", metavar="ID")


@click.group(
    cls=Reporting, commands=COMMANDS, context_settings={"help_option_names": ["-h", "--help"]}
)
@click.option("--mad", "as_mad", is_flag=True, hidden=True)
@trust_option
@workspace_option
def discuss(as_mad: bool) -> None:
    """Have several agents, or people, discuss a topic until they reach a decision.

    \b
    Example:
      mad new "PostgreSQL or SQLite?" -p claude,codex --run
    """
    use_utf8()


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
@click.option(
    "--timeout",
    default="600",
    callback=duration,
    metavar="TIME",
    help="For each answer. Default: 600 s.",
)
@panel.material_options
@json_option
@trust_option
@click.pass_context
def new(
    ctx: click.Context, /, topic: str, run: bool, watch: bool | None, as_json: bool, **given: Any
) -> None:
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
        say(_("Nobody serves {names}.", names=", ".join(unserved)), err=True, fg="yellow")
        run = (
            bool(agents)
            and is_attended()
            and click.confirm(_("Run {names} here?", names=", ".join(agents)), True, err=True)
        )
        watch = watch is not False and (watch or is_attended())
    direct = panel.open_direct_context(agents) if run and agents else None
    rounds = given["max_rounds"] or (ws.settings.max_rounds if ws else 5)
    folder = ws.project if ws and not is_mad() else Path.cwd()
    context = Context(str(folder), "", rounds, given["timeout"], material)
    forum = found.start(topic, names, context, direct.settings if direct else None)
    if not as_json:
        say(forum.log.id)
    program = ctx.command_path.removesuffix(" new")
    for name in [name for name in unserved if not run or name not in agents]:
        how = ""
        if name in agents:
            how = _(
                "`{program} start {name}`, `{program} run {id}`, or ",
                program=program,
                name=name,
                id=forum.log.id,
            )
        say(
            _(
                'For {name}: {how}`{program} respond {id} -f {name} "…"`',
                name=name,
                how=how,
                program=program,
                id=forum.log.id,
            ),
            err=True,
        )
    if watch or (watch is None and not run and is_attended()):
        discuss_live.prompt(forum, direct, agents if run else [])
    elif run:
        ctx.exit(discuss_live.run(forum, direct, agents, as_json=as_json))
    elif as_json:
        say_json(discussions.facts(forum))


@discuss.command("run")
@_id
@json_option
@trust_option
@click.pass_context
def run_existing(ctx: click.Context, name: str, as_json: bool) -> None:
    """Drive the agents of an open discussion here, for example after a follow-up."""
    forum = open_discussions().find(name)
    agents = _runnable(forum.standing().participants)
    ctx.exit(
        discuss_live.run(
            forum, panel.open_direct_context(agents) if agents else None, agents, as_json=as_json
        )
    )


def _say_facts(name: str, as_json: bool, *, analysis: bool) -> None:
    facts = discussions.facts(open_discussions().find(name))
    if as_json:
        say_json(facts)
    else:
        say(status_text(facts, analysis=analysis))


@discuss.command()
@_id
@json_option
def status(name: str, as_json: bool) -> None:
    """Show where a discussion stands, and who has yet to speak."""
    _say_facts(name, as_json, analysis=False)


@discuss.command()
@_id
@json_option
def analyze(name: str, as_json: bool) -> None:
    """Show the positions, the first round's tally, and whether there is consensus."""
    _say_facts(name, as_json, analysis=True)


@discuss.command()
@_id
@json_option
def history(name: str, as_json: bool) -> None:
    """Show every message."""
    messages = open_discussions().find(name).log.read()
    if as_json:
        say_json(msgspec.to_builtins(messages))
    else:
        say("\n".join(filter(None, map(message_text, messages))))


@discuss.command()
@_id
def summary(name: str) -> None:
    """Show the result: decision, reasons, dissent and the first round's tally."""
    forum = open_discussions().find(name)
    say_markdown(forum.summary(forum.standing()))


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
    if as_json:
        say_json(rows)
    else:
        say("\n".join(lines) or _("No discussions."), err=not rows)


@discuss.command()
@_id
@click.argument("text", nargs=-1, required=True)
@click.option("--to", "target", metavar="NAME", help="Only this participant answers.")
def ask(name: str, text: tuple[str, ...], target: str | None) -> None:
    """Put a follow-up, which opens another round."""
    forum = open_discussions().find(name)
    note = discussions.follow_up(optional_workspace(), forum, " ".join(text), target)
    say(status_text(discussions.facts(forum)))
    if note:
        say(note, err=True, fg="yellow")


@discuss.command()
@_id
@click.argument("text", nargs=-1, required=True)
@click.option("-f", "--from", "sender", required=True, metavar="NAME")
@click.option("-o", "--opinion", help="agree, disagree, neutral or alternative.")
@click.option("-c", "--confidence", type=float, help="From 0 to 1.")
@click.option("--position", help="Your answer in one line.")
def respond(name: str, text: tuple[str, ...], sender: str, **stated: Any) -> None:
    """Answer for a participant. TEXT may have the lines Position:, Opinion: and Confidence:.

    With - it is read from stdin; `prompt` prints what to ask a chat window.
    """
    forum = open_discussions().find(name)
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
    say(status_text(discussions.facts(forum)))


@discuss.command("prompt")
@_id
@click.option("-f", "--for", "reader", required=True, metavar="NAME")
def show_prompt(name: str, reader: str) -> None:
    """Print this round's question for a participant, to paste into a chat window."""
    forum = open_discussions().find(name)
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
@_id
def watch(name: str) -> None:
    """Follow a discussion until it ends. On a terminal, with the prompt of `new`."""
    forum = open_discussions().find(name)
    discuss_live.prompt(forum, None, [], listens=is_attended())
