"""new."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import click

from layered.app.intake import submit
from layered.app.workspace import Workspace
from layered.cli.context import open_workspace
from layered.cli.terminal.display import say
from layered.contracts.encoding import decode
from layered.contracts.reader import parse_task
from layered.errors import InvalidError, LayeredError
from layered.messages import _

_OURS = re.compile(r"^<!-- layered: .*-->\r?\n?", re.MULTILINE)  # Guidance, and the problems.


@click.command()
@click.argument("title", default="")
def new(title: str) -> None:
    """Write a task in $VISUAL or $EDITOR, and queue it when the editor closes.

    If it has errors, it opens again with them listed. Closing without a change gives up.
    """
    ws = open_workspace()
    name, skeleton = submit.start_draft(ws, title)
    data = skeleton
    refused = ""
    while True:
        saved, was_saved = submit.edit_draft(ws, name, data, _edit)
        gave_up = not was_saved
        if not saved.strip() or (saved == skeleton and (gave_up or not title)):
            submit.drop_draft(ws, name)
            raise InvalidError(_("no task was written, so none was queued"))
        source = decode(saved)
        text = _OURS.sub("", source.text).rstrip() + "\n"
        if gave_up or text == refused:
            fix = _("mend it, then run `layered add --file {path}`", path=ws.shown(name))
            raise InvalidError(
                _("the task was not queued; your text is kept"), fix=fix, where=ws.shown(name)
            )
        if not (problems := _queue(ws, source.encode(text))):
            return submit.drop_draft(ws, name)
        say("\n".join(problems), err=True)
        # At the end of the file, where they move no line that they name.
        notes = "".join(f"<!-- layered: {line.replace('-->', '->')} -->\n" for line in problems)
        data = source.encode(f"{text}\n{notes}")
        refused = text


def _edit(path: Path) -> bool:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    code = subprocess.call(f"{editor} {shlex.quote(str(path))}", shell=True)
    if code == 127:
        problem = _("error: the editor {editor!r} was not found\n  fix: set EDITOR", editor=editor)
        say(problem, err=True)
    return code == 0


def _queue(ws: Workspace, data: bytes) -> list[str]:
    """Queue the task and print its ID, or return the reasons why it was refused."""
    parsed = parse_task(data)
    if parsed.errors:
        return [
            _(
                "line {line}: error: {message}; fix: {fix}",
                line=e.line,
                message=e.message,
                fix=e.fix,
            )
            for e in parsed.errors
        ]
    try:
        ids = submit.submit(ws, [submit.NewTask(parsed.document, data)])
    except LayeredError as error:
        return [_("error: {problem}; fix: {fix}", problem=error.problem, fix=error.fix)]
    for diagnostic in parsed.diagnostics:
        say(diagnostic.format(ws.shown(f"tasks/{ids[0]}/task.md")), err=True)
    say(ids[0])
    return []
