"""review, keep, undo, redo and tell."""

import os
import subprocess
from collections.abc import Sequence
from contextlib import suppress

import click

from layered.app.guardian import decide, exam_tests
from layered.app.guardian import review as reviewing
from layered.app.guardian import undo as undoing
from layered.app.views import queries
from layered.app.views.diff import diff
from layered.app.views.report import Finished
from layered.app.workspace import Entry, Workspace
from layered.cli.commands.decide import say_with_next, task_argument
from layered.cli.context import (
    complete_task,
    goal_option,
    is_attended,
    json_option,
    open_workspace,
    require_trust,
    trust_option,
    warn,
)
from layered.cli.terminal.display import say, say_json, table
from layered.contracts.markdown.text import printable, shorten
from layered.contracts.words import word
from layered.errors import LayeredError
from layered.messages import _


@click.command()
@task_argument
@click.argument("reason", nargs=-1)
@click.option("--reason", "why", metavar="TEXT", help="Why. The planner is told.")
@click.option("--dependants", is_flag=True, help="Also the tasks that build on it.")
@click.option("--keep", "kept", metavar="FILE", multiple=True, help="A file to leave as it is.")
@json_option
@trust_option
def undo(
    task_id: str,
    reason: tuple[str, ...],
    why: str | None,
    dependants: bool,
    kept: tuple[str, ...],
    as_json: bool,
) -> None:
    """Take one task's change out, and leave later work and your edits. No history is rewritten.

    \b
    Example:
      layered undo T-20260105-02 "we keep the old format"
    """
    ws = open_workspace()
    require_trust(ws)
    outcome = _undo(ws, task_id, why or " ".join(reason), dependants=dependants, kept=kept)
    if as_json:
        say_json(outcome)
    else:
        _say_undone(outcome)


def _undo(
    ws: Workspace, task_id: str, reason: str, *, dependants: bool = False, kept: Sequence[str] = ()
) -> undoing.Undoing:
    """Undo a task. Work in place may hold the user's own edits, so its files are listed first."""
    if not kept and not ws.entry(task_id).base:
        planned = undoing.undo(ws, task_id, reason, dependants=dependants, only_shows=True)
        if planned.is_in_place and planned.files:
            warn(_("These files will change back, with any edit that you made while the task ran:"))
            for number, name in enumerate(planned.files, 1):
                say(f"  {number}  {name}", err=True)
            kept = _ask_what_to_keep(planned.files) if is_attended() else ()
    return undoing.undo(ws, task_id, reason, dependants=dependants, keep=kept)


def _ask_what_to_keep(files: list[str]) -> list[str]:
    number = click.IntRange(1, len(files))
    kept: list[str] = click.prompt(
        _("Type the numbers of any to keep, or just Enter"),
        "",
        show_default=False,
        value_proc=lambda text: [files[number(n) - 1] for n in text.replace(",", " ").split()],
    )
    return kept


def _say_undone(outcome: undoing.Undoing) -> None:
    for state, names in ("undone", outcome.undone), ("cancelled", outcome.cancelled):
        for name in names:
            say(f"{name}: {word(state)}")
    files = shorten(", ".join(outcome.files), 400)
    say(_("Changed back: {names}", names=files) if files else _("No file had to change."))
    if files and outcome.branches:
        say(_("Committed on {names}", names=", ".join(outcome.branches)))
    for check in outcome.checks:
        say(f"{'✓' if check.passed else '✗'} {check.command}")
        if not check.passed:
            warn(_("This check fails now:\n{output}", output=check.output.rstrip()))
    if outcome.broken:
        warn(_("Their own checks fail now: {names}", names=", ".join(outcome.broken)))
    if outcome.dependants:
        note = _(
            "These build on it, and stay: {names}. "
            "`layered undo {id} --dependants` takes them too.",
            names=", ".join(outcome.dependants),
            id=outcome.undone[-1],
        )
        warn(note)
    for note in outcome.notes:
        warn(note)


@click.command()
@task_argument
@click.argument("text", nargs=-1, required=True)
def redo(task_id: str, text: tuple[str, ...]) -> None:
    """Send an ended task back with a comment. It goes on from its work, and is checked again.

    \b
    Example:
      layered redo T-20260105-02 "quote fields that hold a comma"
    """
    ws = open_workspace()
    say_with_next(ws, _("{id}: queued", id=decide.redo(ws, task_id, " ".join(text)).id))


@click.command()
@click.argument("words", metavar="ID TEXT", nargs=-1, required=True, shell_complete=complete_task)
@click.option("--planner", is_flag=True, help="For the next plan. Give no ID.")
def tell(words: tuple[str, ...], planner: bool) -> None:
    """Steer a task that has not ended. A running Claude or Codex gets it within its turn.

    \b
    Examples:
      layered tell T-20260105-02 "use the csv module"
      layered tell --planner "leave the docs for last"
    """
    task_id, text = (None, words) if planner else (words[0], words[1:])
    entry = decide.tell(open_workspace(), task_id, " ".join(text))
    if not entry:
        say(_("The next plan is made with this note."))
    elif entry.phase == "dispatched":
        say(_("{id}: noted. If a chat has it, `layered handoff` prints the note.", id=entry.id))
    else:
        say(_("{id}: noted. `layered log {id}` shows when it arrives.", id=entry.id))


@click.command()
@click.argument("task_ids", metavar="ID...", nargs=-1, required=True, shell_complete=complete_task)
def keep(task_ids: tuple[str, ...]) -> None:
    """Mark tasks as looked at, so that `review` passes over them."""
    ws = open_workspace()
    for task_id in task_ids:
        say(_("{id}: kept", id=decide.keep(ws, task_id).id))


@click.command()
@goal_option
@json_option
@trust_option
def review(goal: str | None, as_json: bool) -> None:
    """Walk through the tasks that you have not looked at, the doubtful ones first.

    Without a terminal it only lists them.
    """
    ws = open_workspace()
    entries = reviewing.to_review(ws, goal)
    rows = [queries.row(entry, entry.status or "done") for entry in entries]
    if as_json:
        return say_json(rows)
    if not rows or not is_attended():
        return say(table(rows) or _("Nothing is left to review."))
    for number, name in enumerate([entry.id for entry in entries], 1):
        ws.refresh()
        if reviewing.needs_a_look(ws, entry := ws.entry(name)):
            say(f"\n── {number}/{len(entries)}", dim=True)
            _show(ws, entry)
            if not _decide(ws, entry):
                break
    return say_with_next(ws, _("{count} left to review", count=len(reviewing.to_review(ws, goal))))


def _show(ws: Workspace, entry: Entry) -> None:
    story = Finished(ws, entry)
    result = story.result
    say(table([queries.row(entry, entry.status or "done")]), bold=True)
    for concern in dict.fromkeys([*story.concerns, *(row.problem for row in result.problems)]):
        say(f"  ! {concern}", fg="yellow")
    say(f"{story.exam}\n\n{shorten(story.summary, 1200)}".strip())
    for row in result.verification:
        say(f"  {word(row.verdict)}: {row.criterion} ({row.evidence})")
    with suppress(LayeredError):
        lines = diff(ws, entry, stat=True).decode(errors="replace").splitlines()
        files = [line for line in lines if "|" in line]  # Git's total is always in English.
        say("\n".join(files), dim=True)


def _decide(ws: Workspace, entry: Entry) -> bool:
    """Take keys until the task is dealt with. Returns False to stop reviewing."""
    keys = _("[d]iff  [k]eep  [u]ndo  [r] send back  [s]kip  [q]uit")
    if entry.status != "done":
        keys = _("[a]ccept  {keys}", keys=keys)
    while True:
        can_add = exam_tests.to_add(ws, entry)
        say(_("{keys}  [e] add the exam's tests", keys=keys) if can_add else keys, bold=True)
        key = click.getchar().lower()
        try:
            if key in ("s", "q"):
                return key == "s"
            if _act(ws, entry, key):
                return True
        except LayeredError as error:
            warn(str(error))


def _act(ws: Workspace, entry: Entry, key: str) -> bool:
    """Returns whether that has decided the task."""
    if key == "k":
        say(_("{id}: kept", id=decide.keep(ws, entry.id).id))
    elif key == "a":
        decide.accept(ws, entry.id)
    elif key == "u":
        require_trust(ws)
        reason = click.prompt(_("Why? (Ctrl-C leaves it)"), "", show_default=False)
        _say_undone(_undo(ws, entry.id, reason))
    elif key == "r":
        comment = click.prompt(_("What should change?"), "", show_default=False)
        say(_("{id}: queued", id=decide.redo(ws, entry.id, comment).id))
    elif key == "e":
        require_trust(ws)
        say(_("Added: {names}", names=", ".join(exam_tests.add(ws, entry.id))))
        return False
    else:
        if key in ("d", "\r", "\n", " "):
            _page(diff(ws, entry).decode(errors="replace") or _("No change."))
        return False
    return True


def _page(patch: str) -> None:
    from pygments import highlight
    from pygments.formatters import TerminalFormatter
    from pygments.lexers import DiffLexer

    text = printable(patch)
    if not os.environ.get("NO_COLOR"):
        text = highlight(text, DiffLexer(), TerminalFormatter())
    if pager := os.environ.get("GIT_PAGER") or os.environ.get("PAGER"):
        subprocess.run(pager, shell=True, input=text.encode(), env={"LESS": "FRX", **os.environ})
    else:
        click.echo_via_pager(text, color=True)
