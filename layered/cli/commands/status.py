"""status, list, show, log and inbox. They run nothing and change nothing."""

import time
from contextlib import suppress
from datetime import datetime
from typing import get_args

import click
import msgspec

from layered.app.views import narration, queries
from layered.cli.context import complete_task, json_option, open_workspace
from layered.cli.terminal import display
from layered.cli.terminal.display import say, say_json, say_list
from layered.contracts.encoding import decode
from layered.contracts.wire import TaskState
from layered.contracts.words import word
from layered.messages import N_, _

_QUEUE_SHOWN = 10


@click.command()
@json_option
def status(as_json: bool) -> None:
    """Show what is running, what waits, whose turn it is, and which command comes next."""
    found = queries.Overview(open_workspace())
    if as_json:
        return say_json(vars(found))
    say(f"{found.workspace}: {display.counts_text(found.counts)}", bold=True)
    for text in [*map(display.request_text, found.requests), *found.problems]:
        say(f"\n{text}", fg="yellow")
    if found.short:
        say(f"\n{_('Not done')}\n{display.table(found.short[-_QUEUE_SHOWN:])}")
    say("".join(f"! {text}\n" for text in found.doubts))
    say(_("strategist: {state}", state=_("running") if found.strategist else _("not running")))
    for lane in found.lanes:
        doing = f"{lane.task} {lane.title}" if lane.task else _("free")
        absent = _(" (interrupted)") if lane.claimed else _(" (no executor)")
        place = _(" on {worker}", worker=lane.worker) if lane.worker else ""
        doing += "" if lane.executor else absent
        say(_("lane {lane}{place}: {doing}", lane=lane.lane, place=place, doing=doing))
    if found.paused:
        say(_("paused: running tasks end, and no more start"), fg="yellow")
    if found.branch:
        say(_("branch: {branch}", branch=found.branch))
    if found.goal:
        say(_("goal: {goal}", goal=found.goal))
    for name, until in found.resting.items():
        wording = N_("{name} hit a limit, and rests until {moment}")
        say(_(wording, name=name, moment=narration.moment(until)))
    if found.calls:
        say(_("spent: {usage_text}", usage_text=display.usage_text(found.calls, found.usage)))
    for heading, rows in (
        (_("Waiting to land"), found.landing),
        (_("Plans"), found.tree),
        (_("Last ended"), [row for row in found.recent if row not in found.short]),
        (_("Queue"), found.queue[:_QUEUE_SHOWN]),
    ):
        if rows:
            say(f"\n{heading}\n{display.table(rows)}")
    if (more := len(found.queue) - _QUEUE_SHOWN) > 0:
        say(_("   and {more} more", more=more))
    say(f"\n{found.standing}")
    return say(
        _("It is the {turn}'s turn. Next: {next}", turn=word(found.turn), next=found.next),
        bold=True,
    )


@click.command("list")
@click.option("--state", "states", multiple=True, type=click.Choice(get_args(TaskState)))
@json_option
def list_tasks(states: tuple[str, ...], as_json: bool) -> None:
    """List the tasks, oldest first.

    \b
    Example:
      layered list --state failed --state partial
    """
    rows = [
        row for row in queries.rows(open_workspace().ledger) if not states or row.state in states
    ]
    say_list(rows, display.table(rows), _("No tasks."), as_json=as_json)


@click.command()
@click.argument("task_id", metavar="ID", shell_complete=complete_task)
@json_option
def show(task_id: str, as_json: bool) -> None:
    """Show a task, its result with the evidence, and its open requests."""
    ws = open_workspace()
    entry = ws.entry(task_id)
    details = queries.details(ws, entry)
    if as_json:
        return say_json(details)
    say(display.table([queries.row(entry, details["state"])]), bold=True)
    for concern in details["concerns"]:
        say(f"! {concern}", fg="yellow")
    for path in details["evidence"]:
        say(_("Evidence: {path}", path=path))
    for heading, data in queries.documents(ws, entry):
        say(f"\n── {heading}", dim=True)
        say(decode(data).text.strip())
    for request in ws.ledger.requests_of(entry.id):
        say(f"\n{display.request_text(request)}", fg="yellow")
    return None


@click.command()
@click.argument("task_id", metavar="ID", shell_complete=complete_task)
@click.option("-f", "--follow", is_flag=True, help="Go on until the task ends.")
@click.option("--kind", type=click.Choice(["critical", "poll", "debug"]), help="Only this log.")
@json_option
def log(task_id: str, follow: bool, kind: str | None, as_json: bool) -> None:
    """Show what happened in a task. Its prompts, replies and output are in tasks/ID/attempts/."""
    ws = open_workspace()
    task_id = ws.entry(task_id).id
    tail = queries.EventTail(ws, task_id)
    while True:
        is_last_look = not follow or queries.has_ended(ws, task_id)
        for event in tail:
            if kind and not str(event.get("type")).startswith(kind):
                continue
            if as_json:
                click.echo(msgspec.json.encode(event))
            elif text := display.log_text(event) if kind else narration.event_text(event):
                say(f"{_clock(event.get('ts') or event.get('timestamp'))} {text}")
        if is_last_look:
            return
        time.sleep(0.1)


def _clock(stamp: object) -> str:
    with suppress(ValueError):
        return datetime.fromisoformat(str(stamp)).astimezone().strftime("%H:%M:%S")
    return "--:--:--"


@click.command()
@json_option
def inbox(as_json: bool) -> None:
    """Show the requests that wait for you, each with the command that answers it."""
    requests = list(open_workspace().ledger.requests.values())
    text = "\n\n".join(map(display.request_text, requests))
    say_list(requests, text, _("Nothing waits for you."), as_json=as_json)
