"""Puts a chat's change into the project: only inside it, and all of the change or none."""

import difflib
from pathlib import Path

from layered.app.chat.seen import Seen
from layered.checkout.checkout import Checkout
from layered.checkout.commits import writing
from layered.checkout.tracking.copies import Copies
from layered.checkout.tracking.ignore_rules import ignored_among
from layered.contracts.encoding import decode
from layered.contracts.replies.changes import FileChange, applied, mistake
from layered.dispatch import outside, trails
from layered.errors import InvalidError
from layered.git import objects
from layered.git.index import tree_with
from layered.git.repository import git_top, storable
from layered.messages import _
from layered.secrets import cleaner_for
from layered.store.control import holding_tree_briefly
from layered.store.workspace import Workspace
from layered.system.output import REDACTED, Cleaner

Contents = dict[Path, bytes | None]  # What each file is to hold. None deletes it.


def _read(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def _place(ws: Workspace, change: FileChange) -> Path:
    project, root = ws.project.resolve(), ws.root.resolve()
    path = (project / change.path).resolve()
    is_ours = path.is_relative_to(root) and not project.is_relative_to(root)
    is_gits = ".git" in map(str.lower, path.parts[len(project.parts) :])
    is_inside = path.is_relative_to(project) and not is_gits
    if not is_inside or is_ours or path.is_dir() or any(map(Path.is_file, path.parents)):
        problem = _("{name} is no file of the project's", name=change.path)
        raise mistake(change.line, problem, _("give its path from the top of the project"))
    return path


def _lines(data: bytes | None) -> list[str]:
    """A file for the guardian to read. One that the chat deletes need not be text."""
    try:
        return decode(data or b"").text.splitlines()
    except InvalidError:
        return (data or b"").decode(errors="replace").splitlines()


def _as_the_chat_has_it(change: FileChange, seen: bytes | None, clean: Cleaner) -> bytes | None:
    """The chat's version of a file, with the lines put back that it saw only as marks."""
    if change.whole is None and not change.hunks:
        return None
    source = decode(seen or b"")
    shown = clean.redacted(source.text)
    hidden: dict[str, list[str]] = {}
    for line, true in zip(shown.split("\n"), source.text.split("\n"), strict=True):
        if line != true:
            hidden.setdefault(line, []).append(true)
    lines = applied(change, shown).split("\n")
    is_clear = all(lines.count(line) in (0, len(true)) for line, true in hidden.items())
    text = "\n".join(hidden[line].pop(0) if hidden.get(line) else line for line in lines)
    if not is_clear or (hidden and text.count(REDACTED) > source.text.count(REDACTED)):
        problem = _("it changes lines of {name} that hide a secret", name=change.path)
        fix = _("leave each line with {mark} as it is", mark=REDACTED)
        raise mistake(change.line, problem, fix)
    return source.encode(text)


def worked_out(ws: Workspace, changes: list[FileChange], seen: Seen) -> Contents:
    """What the files would hold, with what the guardian has edited since the chat saw them.

    Nothing is written, and `seen` then has the chat's versions.
    """
    if not (top := git_top(ws.project)):
        problem = _("the project is not in git, so a change could not be taken back")
        raise InvalidError(problem, fix=_("run `git init`"))
    contents: Contents = {}
    clean = cleaner_for(ws.settings, ws.project)
    for change in changes:
        path = _place(ws, change)
        if path in contents and change.whole is not None:
            problem = _("the reply has two versions of {name}", name=change.path)
            raise mistake(change.line, problem, _("send only the one that holds"))
        if str(path) in seen.cut and change.whole is not None:
            problem = _("the chat has seen only a part of {name}", name=change.path)
            raise mistake(change.line, problem, _("send a diff"))
        base, now = seen.version_of(ws, path), contents.get(path, _read(path))
        base = now if change.hunks and base is None else base
        wanted = seen.files[str(path)] = _as_the_chat_has_it(change, base, clean)
        if now not in (base, wanted):
            sides = (decode(one or b"").text.encode() for one in (now, base, wanted))
            merged = objects.merged(top, *sides) if now and base and wanted else None
            if merged is None:
                problem = _("{name} was edited meanwhile, so nothing is changed", name=change.path)
                raise mistake(change.line, problem, _("make the change on its present version"))
            wanted = decode(now or b"").encode(merged.decode())
        contents[path] = wanted
    return {path: data for path, data in contents.items() if data != _read(path)}


def as_a_diff(ws: Workspace, contents: Contents) -> str:
    rows: list[str] = []
    for path, data in contents.items():
        name = path.relative_to(ws.project.resolve())
        old, new = _lines(_read(path)), _lines(data)
        source = f"a/{name}" if path.exists() else "/dev/null"
        names = source, "/dev/null" if data is None else f"b/{name}"
        rows += list(difflib.unified_diff(old, new, *names, lineterm="")) or [" → ".join(names)]
    return "\n".join(rows)


def mostly_dropped(ws: Workspace, contents: Contents) -> list[str]:
    """The files that lose most of their lines, as when a chat sends one function as the file."""
    return [
        str(path.relative_to(ws.project.resolve()))
        for path, data in contents.items()
        if data is not None and data.count(b"\n") * 2 < (_read(path) or b"").count(b"\n")
    ]


def write(ws: Workspace, task_id: str, contents: Contents) -> None:
    """Write a change that the guardian has agreed to, which therefore wipes nobody's work."""
    top = ws.top
    with holding_tree_briefly(ws.project):
        writing.take_back(top)
        now = Checkout(ws.project, ws.root).tracker().snapshot().tree
        files = {str(path.relative_to(top.resolve())): data for path, data in contents.items()}
        ignored = {n for n in ignored_among(top, files) if not objects.entry_in(top, now, n)}
        entries = {}
        for name, data in files.items():
            if name not in ignored:
                mode = objects.entry_in(top, now, name)[:6] or "100644"
                entries[name] = objects.ABSENT if data is None else objects.store(top, data, mode)
        writing.change_files(top, now, tree_with(top, now, entries))
        for name in ignored:
            Copies(top).replace(name, files[name])
        outside.watch_tree(ws, task_id)
        trail = trails.load(ws, task_id)
        trail.wiped = {name: lost for name, lost in trail.wiped.items() if name not in entries}
        trail.outputs += [storable(name) for name in ignored if files[name] is None]
        trails.save(ws, task_id, trail)
