"""A discussion on a terminal: its messages as they come, and the prompt."""

import os
import select
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any

import click

from layered.app.panels import discussions
from layered.app.panels.direct import Console, DirectContext, direct_context
from layered.app.panels.discussions import Forum
from layered.app.views import narration
from layered.cli.commands.run import stopping_on_signals
from layered.cli.context import optional_workspace, warn
from layered.cli.terminal import display, panel
from layered.cli.terminal.display import say
from layered.contracts.discussion import Message
from layered.contracts.words import word
from layered.errors import LayeredError
from layered.messages import N_, _

_HELP = N_("s status · a analyze · h history · r result · end DECISION · q quit · or a follow-up")
_TICK_S = 0.1


def is_mad() -> bool:
    """Whether the program is `mad` or `codex-agent`, or a participant that one of them started."""
    group = click.get_current_context().parent
    assert group
    return group.parent is None or group.params["as_mad"]


def program() -> str:
    """How the user called the discussion's commands."""
    return "mad" if is_mad() else "layered discuss"


def open_discussions() -> discussions.Discussions:
    """Open the discussions: `mad`'s own, or for `layered discuss` the workspace's first."""
    return discussions.Discussions.of(None if is_mad() else optional_workspace())


def message_text(message: Message) -> str | None:
    who = message.sender
    number = _("round {round}", round=message.round)
    match message.type:
        case "start":
            return _(
                "Topic: {topic} ({names})",
                topic=message.topic,
                names=", ".join(message.participants or []),
            )
        case "response":
            body = "".join(f"\n    {line}" for line in (message.content or "").strip().split("\n"))
            return f"{who}, {number}: {word(message.opinion or '')} ({message.confidence}){body}"
        case "followup":
            text = N_("{who} asks {target}: {content}")
            return _(
                text, who=who, target=message.target or _("everybody"), content=message.content
            )
        case "error":
            return _(
                "{who}, {number}: absent: {error}", who=who, number=number, error=message.error
            )
        case "end":
            return _("Ended: {decision}", decision=message.decision)
    return None


def say_status(
    forum: Forum, *, as_json: bool = False, analysis: bool = False, **style: Any
) -> None:
    facts = discussions.facts(forum)
    if as_json:
        return display.say_json(facts)
    lines = [
        f"{facts['id']}: {facts['topic']}",
        _(
            "{state}, round {round}; with {names}",
            state=word(facts["state"]),
            round=facts["round"],
            names=", ".join(facts["participants"]),
        ),
    ]
    if facts["waiting"]:
        lines.append(_("Waiting for: {names}", names=", ".join(facts["waiting"])))
        if facts["proposal"]:
            lines.append(_("Proposal: {proposal}", proposal=facts["proposal"]))
    lines += [
        _("Absent: {name} ({why})", name=name, why=why) for name, why in facts["absent"].items()
    ]
    keys = {"positions": _("Positions")} if facts["state"] == "stalled" else {}
    if analysis:
        keys = {"first_round": _("First round"), "positions": _("Positions")}
    for key, heading in keys.items():
        lines.append(f"{heading}:")
        for camp in facts[key]:
            count, names = len(camp["members"]), ", ".join(camp["members"])
            lines.append(_("  {count} for: {position} ({names})", count=count, names=names, **camp))
    if analysis or facts["state"] != "open":
        lines.append(_("Consensus: {answer}", answer=_("yes") if facts["consensus"] else _("no")))
    if facts["decision"]:
        lines.append(_("Decision: {decision}", decision=facts["decision"]))
    return say("\n".join(lines), **style)


class _Printer:
    def __init__(self, forum: Forum, *, err: bool) -> None:
        self._forum = forum
        self._err = err
        self._size = 0
        self._shown = 0

    def show_new(self) -> bool:
        if self._size == (size := self._forum.log.size):
            return False
        messages = self._forum.log.read()
        self._size = size
        for text in filter(None, map(message_text, messages[self._shown :])):
            say(text, err=self._err)
        self._shown = len(messages)
        return True


def run(forum: Forum, direct: DirectContext | None, agents: list[str], *, as_json: bool) -> int:
    printer = _Printer(forum, err=True)

    def show(event: dict[str, Any]) -> None:
        printer.show_new()
        if event.get("kind") != "text" and (text := narration.event_text(event)):
            say(text, err=True, dim=True)

    direct = direct or direct_context(None, [])
    with stopping_on_signals() as signals:
        standing = discussions.run(
            forum, direct, agents, panel.TerminalConsole(show), lambda: bool(signals)
        )
    printer.show_new()
    if as_json:
        display.say_json(discussions.facts(forum, standing))
    else:
        display.say_markdown(forum.summary(standing))
    if not standing.end:
        advice = _(
            'It stays open. To decide: `{program} end {id} -d "…"`. '
            'To go on: `{program} ask {id} "…"`, then `{program} run {id}`.',
            program=program(),
            id=forum.log.id,
        )
        say(advice, err=True)
    if signals:
        return 130
    if standing.end:
        return 0
    return 3 if standing.stances or standing.waiting else 1


def prompt(
    forum: Forum, direct: DirectContext | None, agents: list[str], *, listens: bool = True
) -> None:
    """Follow a discussion and take commands until it ends, answering for `agents` meanwhile."""
    printer = _Printer(forum, err=False)
    leaving = threading.Event()
    typed = b""
    driver: Future[object] | None = None
    if listens:
        say(_(_HELP), err=True, dim=True)
    with discussions.driving(forum, agents), ThreadPoolExecutor(1) as pool, ExitStack() as ending:
        ending.callback(leaving.set)
        while True:
            if printer.show_new():
                if (standing := forum.standing()).end:
                    return
                if standing.state == "stalled":
                    say_status(forum, fg="yellow")
            if driver and driver.done():
                driver.result()  # What stopped it, such as the budget, ends the command too.
                driver = None
            if direct and not driver and forum.standing().state == "open":
                driver = pool.submit(
                    discussions.run, forum, direct, agents, Console(), leaving.is_set
                )
            if select.select([0] if listens else [], [], [], _TICK_S)[0]:
                *lines, typed = (typed + (os.read(0, 65536) or b"\nq\n")).split(b"\n")
                if not all(_obey(forum, line.decode(errors="replace").strip()) for line in lines):
                    return


def _obey(forum: Forum, line: str) -> bool:
    """Carry out a line typed at the prompt. Returns False if the line says to quit."""
    if line in ("q", "quit", "exit"):
        return False
    word, __, rest = line.partition(" ")
    try:
        if line in ("s", "status", "a", "analyze"):
            say_status(forum, analysis=line[0] == "a")
        elif line in ("h", "history"):
            _Printer(forum, err=False).show_new()
        elif line in ("r", "result"):
            display.say_markdown(forum.summary())
        elif word == "end":
            forum.end(rest.strip() or None)
        elif line in ("?", "help"):
            say(_(_HELP))
        elif line and (note := discussions.follow_up(optional_workspace(), forum, line, None)):
            warn(note)
    except LayeredError as error:
        say(str(error), err=True)
    return True
