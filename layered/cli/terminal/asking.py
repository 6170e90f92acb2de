"""Asks at the terminal itself, since stdin may have been the pasted reply."""

import sys

import click

from layered.cli.terminal.display import say
from layered.contracts.models import Status
from layered.contracts.words import word
from layered.messages import _

STATUSES: tuple[Status, ...] = ("done", "partial", "failed")


def line(question: str) -> str | None:
    """What was typed, or None if nobody can be asked."""
    if not sys.stderr.isatty():
        return None
    with open("/dev/tty") as terminal:
        click.echo(question, nl=False, err=True)
        typed = terminal.readline()
    return typed.strip() if typed else None


def confirm(question: str) -> bool | None:
    while (said := line(f"{question} [y/n] ")) is not None:
        if said.lower() in ("y", "yes", "是", "n", "no", "否"):
            return said.lower() in ("y", "yes", "是")
    return None


def choose(names: list[str]) -> int | None:
    listed = "".join(f"  {number}  {name}\n" for number, name in enumerate(names, 1))
    said = line(
        _("The reply has several versions of one task:\n{listed}Which holds? ", listed=listed)
    )
    return {str(place + 1): place for place in range(len(names))}.get(said or "")


def status(why: str) -> Status | None:
    if sys.stderr.isatty():
        say(why, err=True)
    question = _("How did the task end? [{names}]: ", names=" / ".join(map(word, STATUSES)))
    while (said := line(question)) is not None:
        found = [one for one in STATUSES if one.startswith(said.lower()) or word(one, "zh") == said]
        if said and found:
            return found[0]
    return None
