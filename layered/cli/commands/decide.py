"""answer, cancel, retry, accept, pause, resume and ask."""

import os
from functools import partial

import click

from layered.app import requests
from layered.app.guardian import decide, steering
from layered.app.views.gathered import gathering_note
from layered.app.workspace import Workspace, has_strategist
from layered.cli.context import complete_option, complete_request, complete_task, open_workspace
from layered.cli.terminal.display import say
from layered.contracts.wire import answer_commands
from layered.contracts.words import either, word
from layered.errors import InvalidError
from layered.messages import _

task_argument = click.argument("task_id", metavar="ID", shell_complete=complete_task)


def say_with_next(ws: Workspace, text: str) -> None:
    if ws.refresh().ready(None) and not has_strategist(ws):
        text += _(". `{run_command}` goes on from here.", run_command=ws.control.run_command())
    say(text)


@click.command()
@click.argument("request", shell_complete=complete_request)
@click.argument("option", shell_complete=complete_option)
@click.argument("text", nargs=-1)
def answer(request: str, option: str, text: tuple[str, ...]) -> None:
    """Answer a request from `layered inbox`.

    \b
    Examples:
      layered answer R-1 allow
      layered answer R-2 reply "Use UTC everywhere."
    """
    ws = open_workspace()
    given = requests.answer(ws, request, option, " ".join(text))
    say_with_next(ws, f"{given.request.id}: {given.label}")


@click.command()
@task_argument
def cancel(task_id: str) -> None:
    """Stop a task, or take it out of the queue. What its agent has changed stays."""
    entry = decide.cancel(open_workspace(), task_id)
    if entry.status is None:
        problem = _(
            "{id} is marked as cancelled, but its executor has not stopped it yet", id=entry.id
        )
        raise InvalidError(problem, fix=_("if that process is suspended, resume it or kill it"))
    say(f"{entry.id}: {word(entry.status)}")


@click.command()
@task_argument
def retry(task_id: str) -> None:
    """Queue a partial, failed or cancelled task again, with fresh attempts.

    To change the task first, edit tasks/ID/task.md.
    """
    ws = open_workspace()
    say_with_next(ws, _("{id}: queued", id=decide.retry(ws, task_id).id))


@click.command()
@task_argument
def accept(task_id: str) -> None:
    """Count a partial or failed task as done, and land its work unchecked. The record says so."""
    ws = open_workspace()
    entry = decide.accept(ws, task_id)
    landed = _(", landed as {landed}", landed=entry.landed[1][:10]) if entry.landed else ""
    say_with_next(ws, _("{id}: done (accepted by you){landed}", id=entry.id, landed=landed))
    if note := gathering_note(ws):
        say(note, err=True)


@click.command()
@click.argument("text")
@click.option("--option", "options", multiple=True, help="An answer to choose. Default: free text.")
@click.option("--no-wait", is_flag=True, help="Print the request's ID, and do not wait.")
def ask(text: str, options: tuple[str, ...], no_wait: bool) -> None:
    """Ask the guardian, wait, and print the answer. For an agent or a script.

    \b
    Example:
      layered ask "Which database?" --option sqlite --option postgres
    """
    if asker := requests.asker_in_sandbox(text, list(options)):
        request_id, wait = asker.request_id(), asker.answer
    else:
        ws = open_workspace()
        request = requests.ask(ws, text, list(options), os.environ.get("LAYERED_TASK_ID"))
        request_id, wait = request.id, partial(requests.wait_for_answer, ws, request)
    if no_wait:
        return say(request_id)
    commands = answer_commands(request_id, list(options) or ["reply"])
    say(_("Waiting for: {names}", names=either(commands)), err=True)
    return say(wait().said)


@click.command()
def pause() -> None:
    """Let the running tasks end, and start no more until `layered resume`."""
    ws = open_workspace()
    steering.pause(ws)
    say(_("Paused. Still to end: {count}", count=len(ws.ledger.under_way())))


@click.command()
def resume() -> None:
    """Lift a pause."""
    ws = open_workspace()
    steering.resume(ws)
    say_with_next(ws, _("resumed"))
