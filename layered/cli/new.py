"""new."""

import os
import re
import shlex
import subprocess
import time

import click

from layered.app.submit import submit
from layered.cli.context import open_workspace, workspace_option
from layered.cli.display import say
from layered.contracts.encoding import decode
from layered.contracts.reader import parse_task
from layered.errors import InvalidError, LayeredError
from layered.store.records import NewTask
from layered.store.workspace import Workspace

_OURS = re.compile(r"^<!-- layered: .*-->\r?\n?", re.MULTILINE)  # Guidance, and the problems.


@click.command()
@click.argument("title", default="")
@workspace_option
def new(title: str) -> None:
    """Write a task in $VISUAL or $EDITOR, and queue it when the editor closes.

    If it has errors, it opens again with them listed. Closing without a change gives up.
    """
    ws = open_workspace()
    name = f"kept/new-{time.strftime('%H%M%S')}-{os.getpid()}.md"
    skeleton = data = ws.templates.render(f"skeleton.{ws.language}", title=title).encode()
    refused = ""
    while True:
        ws.disk.write(name, data, durable=True)
        gave_up = not _edit(str(ws.root / name))
        saved = ws.disk.data(name) or b""
        if not saved.strip() or (saved == skeleton and (gave_up or not title)):
            ws.disk.remove(name)
            raise InvalidError("no task was written, so none was queued")
        source = decode(saved)
        text = _OURS.sub("", source.text).rstrip() + "\n"
        if gave_up or text == refused:
            fix = f"mend it, then run `layered add --file {ws.shown(name)}`"
            raise InvalidError(
                "the task was not queued; your text is kept", fix=fix, where=ws.shown(name)
            )
        if not (problems := _queue(ws, source.encode(text))):
            return ws.disk.remove(name)
        say("\n".join(problems), err=True)
        # At the end of the file, where they move no line that they name.
        notes = "".join(f"<!-- layered: {line.replace('-->', '->')} -->\n" for line in problems)
        data, refused = source.encode(f"{text}\n{notes}"), text


def _edit(path: str) -> bool:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    code = subprocess.call(f"{editor} {shlex.quote(path)}", shell=True)
    if code == 127:
        say(f"error: the editor {editor!r} was not found\n  fix: set EDITOR", err=True)
    return code == 0


def _queue(ws: Workspace, data: bytes) -> list[str]:
    """Prints the ID, or returns what is wrong."""
    parsed = parse_task(data)
    if parsed.errors:
        return [f"line {e.line}: error: {e.message}; fix: {e.fix}" for e in parsed.errors]
    try:
        ids = submit(ws, [NewTask(parsed.document, data)])
    except LayeredError as error:
        return [f"error: {error.problem}; fix: {error.fix}"]
    for diagnostic in parsed.diagnostics:
        say(diagnostic.format(ws.shown(f"tasks/{ids[0]}/task.md")), err=True)
    say(ids[0])
    return []
